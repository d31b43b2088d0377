find_package(HDF5 1.10.7 REQUIRED COMPONENTS C)
find_package(nlohmann_json REQUIRED)
find_package(PNG REQUIRED)
pkg_check_modules(stb REQUIRED stb)
pkg_check_modules(libdeflate REQUIRED IMPORTED_TARGET libdeflate)
pkg_check_modules(packers REQUIRED IMPORTED_TARGET blosc liblz4 liblzf zlib)

# Later versions of libhdf5 keep the 1.10 interface under this switch.
add_library(cubelet_hdf5_headers INTERFACE)
target_include_directories(cubelet_hdf5_headers SYSTEM INTERFACE ${HDF5_C_INCLUDE_DIRS})
if(HDF5_VERSION VERSION_GREATER_EQUAL 1.12)
  target_compile_definitions(cubelet_hdf5_headers INTERFACE H5_USE_110_API)
endif()

# What the plugin and the Python module share with the command. It needs no libhdf5.
add_library(
  cubelet_chunk STATIC
  chunk/chunk_encoder.cpp
  chunk/chunk_format.cpp
  chunk/coverage.cpp
  chunk/lattice.cpp
  chunk/read_history.cpp
  encoded/array_envelope.cpp
  hdf5_filter/filter_settings.cpp)
target_include_directories(cubelet_chunk PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(cubelet_chunk PUBLIC cubelet_pipeline PRIVATE PkgConfig::xxhash)

add_library(
  cubelet_formats STATIC
  archive/batch_links.cpp
  archive/delivery.cpp
  archive/mirror.cpp
  archive/proof.cpp
  archive/settlement.cpp
  archive/stamp.cpp
  archive/standing.cpp
  array/activity.cpp
  array/array_comparison.cpp
  array/array_difference.cpp
  array/brick_array.cpp
  array/chunk_choice.cpp
  array/chunk_samples.cpp
  array/chunk_shapes.cpp
  array/element.cpp
  array/flat.cpp
  array/fold.cpp
  array/noise.cpp
  array/packing.cpp
  array/sample.cpp
  cluster/channel.cpp
  cluster/remote_crew.cpp
  cluster/task.cpp
  encoded/encoded_file.cpp
  hdf5/attributes.cpp
  hdf5/brick_reader.cpp
  hdf5/brick_storage.cpp
  hdf5/chunk_coder.cpp
  hdf5/chunks.cpp
  hdf5/conventions.cpp
  hdf5/dataset.cpp
  hdf5/external_storage.cpp
  hdf5/file_access.cpp
  hdf5/filters.cpp
  hdf5/handle.cpp
  hdf5/huge_chunk.cpp
  hdf5/missing_values.cpp
  hdf5/number_types.cpp
  hdf5/packers.cpp
  hdf5/readers.cpp
  hdf5/record.cpp
  hdf5/source_file.cpp
  hdf5/staging.cpp
  hdf5/target_file.cpp
  hdf5/translation.cpp
  hdf5/tree.cpp
  hdf5/tree_copy.cpp
  hdf5/tree_difference.cpp
  hdf5/value_matcher.cpp
  hdf5/value_tiles.cpp
  hdf5/virtual_mappings.cpp
  hdf5/virtual_reader.cpp
  hdf5/writers.cpp
  io/extended_attributes.cpp
  io/file.cpp
  io/file_link.cpp
  io/file_metadata.cpp
  io/name_search.cpp
  io/permissions.cpp
  io/writer_check.cpp
  io/file_state.cpp
  io/json.cpp
  io/paths.cpp
  io/pending_file.cpp
  io/png.cpp
  io/process.cpp
  io/salvage.cpp
  io/seal.cpp
  io/watch.cpp
  npy/npy.cpp
  transcode/advice.cpp
  transcode/bound_warnings.cpp
  transcode/budget.cpp
  transcode/compare_file.cpp
  transcode/compress_file.cpp
  transcode/dataset_encoder.cpp
  transcode/dataset_plan.cpp
  transcode/decompress_file.cpp
  transcode/estimate.cpp
  transcode/examine.cpp
  transcode/input.cpp
  transcode/lookahead.cpp
  transcode/lossless_choice.cpp
  transcode/meaning_checks.cpp
  transcode/pattern.cpp
  transcode/task_worker.cpp
  transcode/trial.cpp)
target_include_directories(cubelet_formats PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/lib)
target_include_directories(cubelet_formats SYSTEM PRIVATE ${stb_INCLUDE_DIRS})
target_link_libraries(
  cubelet_formats
  PUBLIC cubelet_api cubelet_chunk fmt::fmt
  PRIVATE cubelet_hdf5_headers ${HDF5_C_LIBRARIES} nlohmann_json::nlohmann_json
          PNG::PNG PkgConfig::libdeflate PkgConfig::packers PkgConfig::zstd PkgConfig::xxhash)

add_library(cubelet_plugin MODULE
  hdf5_filter/brick_origins.cpp hdf5_filter/chunk_cache.cpp hdf5_filter/dataset_setup.cpp
  hdf5_filter/plugin.cpp)
target_link_libraries(cubelet_plugin PRIVATE cubelet_chunk cubelet_hdf5_headers ${CMAKE_DL_LIBS})
# Once loaded it stays, since what it remembers of decoded chunks keeps the bound.
target_link_options(cubelet_plugin PRIVATE LINKER:-z,nodelete
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/hdf5_filter/plugin.map)
set_target_properties(
  cubelet_plugin
  PROPERTIES OUTPUT_NAME h5cubelet
             LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/plugin
             LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/hdf5_filter/plugin.map)
