find_package(Eigen3 REQUIRED NO_MODULE)

add_library(cubelet_stream STATIC
  basis.cpp body.cpp brick_decoder.cpp brick_encoder.cpp cell_streams.cpp class_lists.cpp
  coder.cpp envelope.cpp
  fixes.cpp learn.cpp plan.cpp planes.cpp sections.cpp side_info.cpp verbatim.cpp)
target_include_directories(cubelet_stream PUBLIC ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(cubelet_stream PRIVATE Eigen3::Eigen PkgConfig::zstd PkgConfig::xxhash)
