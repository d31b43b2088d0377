add_library(cubelet_bitstream STATIC
  batch_run.cpp block_counts.cpp coder.cpp engine_decode.cpp engine_encode.cpp engine_scan.cpp
  envelope.cpp sections.cpp verbatim.cpp)
target_include_directories(cubelet_bitstream PUBLIC ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(cubelet_bitstream PRIVATE PkgConfig::zstd PkgConfig::xxhash)

add_subdirectory(v1)
target_sources(cubelet_bitstream PRIVATE $<TARGET_OBJECTS:cubelet_v1>)
