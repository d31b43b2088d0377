find_package(Eigen3 REQUIRED NO_MODULE)

add_library(cubelet_bitstream STATIC
  basis.cpp
  brick_decoder.cpp
  brick_encoder.cpp
  brick_plan.cpp
  coder.cpp
  coder_defaults.cpp
  envelope.cpp
  learn.cpp
  sections.cpp
  v1/body.cpp
  v1/cell_streams.cpp
  v1/class_lists.cpp
  v1/outliers.cpp
  v1/planes.cpp
  v1/side_info.cpp
  verbatim.cpp)
target_include_directories(cubelet_bitstream PUBLIC ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(cubelet_bitstream PRIVATE Eigen3::Eigen PkgConfig::zstd PkgConfig::xxhash)

add_subdirectory(v1)
target_sources(cubelet_bitstream PRIVATE $<TARGET_OBJECTS:cubelet_v1>)
