find_package(HDF5 1.10.7 REQUIRED COMPONENTS C)
find_package(nlohmann_json REQUIRED)
pkg_check_modules(libdeflate REQUIRED IMPORTED_TARGET libdeflate)
pkg_check_modules(libtiff REQUIRED IMPORTED_TARGET libtiff-4>=4.1)
pkg_check_modules(packers REQUIRED IMPORTED_TARGET blosc liblz4 liblzf zlib)

# Later versions of libhdf5 keep the 1.10 interface under this switch.
add_library(cubelet_hdf5_headers INTERFACE)
target_include_directories(cubelet_hdf5_headers SYSTEM INTERFACE ${HDF5_C_INCLUDE_DIRS})
if(HDF5_VERSION VERSION_GREATER_EQUAL 1.12)
  target_compile_definitions(cubelet_hdf5_headers INTERFACE H5_USE_110_API)
endif()

# What the plugin and the Python module share with the command. It needs no libhdf5.
cubelet_library(chunk chunk/*.cpp encoded/array_envelope.cpp hdf5_filter/filter_settings.cpp)
target_include_directories(cubelet_chunk PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(cubelet_chunk PUBLIC cubelet_api PRIVATE PkgConfig::xxhash)

cubelet_library(formats *.cpp array/*.cpp conventions/*.cpp encoded/encoded_*.cpp hdf5/*.cpp
                hdf5/*/*.cpp io/*.cpp npy/*.cpp anatomy/*.cpp foreign/*.cpp fits/*.cpp mrc/*.cpp
                netcdf3/*.cpp nifti/*.cpp segy/*.cpp tiff/*.cpp)
target_link_libraries(
  cubelet_formats
  PUBLIC cubelet_chunk
  PRIVATE cubelet_hdf5_headers ${HDF5_C_LIBRARIES} nlohmann_json::nlohmann_json
          PkgConfig::libdeflate PkgConfig::libtiff PkgConfig::packers PkgConfig::zstd PkgConfig::xxhash)

add_library(cubelet_plugin MODULE
  hdf5_filter/chunk_cache.cpp hdf5_filter/dataset_setup.cpp
  hdf5_filter/decoded_chunk.cpp hdf5_filter/plugin.cpp)
target_link_libraries(cubelet_plugin PRIVATE cubelet_chunk cubelet_hdf5_headers ${CMAKE_DL_LIBS})
# Once loaded it stays, since what it remembers of decoded chunks keeps the bound.
target_link_options(cubelet_plugin PRIVATE LINKER:-z,nodelete
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/hdf5_filter/plugin.map)
set_target_properties(
  cubelet_plugin
  PROPERTIES OUTPUT_NAME h5cubelet
             UNITY_BUILD ON
             LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/plugin
             LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/hdf5_filter/plugin.map)
