cubelet_library(base base/*.cpp)
target_include_directories(cubelet_base PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(cubelet_base PUBLIC fmt::fmt)

cubelet_library(codec codec/*.cpp)
target_link_libraries(cubelet_codec PUBLIC cubelet_base cubelet_v1 PRIVATE PkgConfig::zstd PkgConfig::xxhash)

# The decoder of format version 1. It is frozen: nothing in it follows the current format.
cubelet_library(v1 codec/v1/*.cpp)
target_link_libraries(cubelet_v1 PRIVATE cubelet_codec)
# Neither changes a result; both let loops with conditions become SIMD code.
target_compile_options(cubelet_v1 PRIVATE -fno-trapping-math -fno-math-errno)

add_subdirectory(cpu)
add_subdirectory(cuda)

cubelet_library(guards guards/*.cpp)
target_link_libraries(cubelet_guards PUBLIC cubelet_cpu)

cubelet_library(pipeline pipeline/*.cpp pipeline/arrays/*.cpp pipeline/bricks/*.cpp
                pipeline/parts/*.cpp)
target_link_libraries(cubelet_pipeline PUBLIC cubelet_guards cubelet_cuda Threads::Threads
                      PRIVATE PkgConfig::xxhash)

cubelet_library(api api/*.cpp)
set_property(SOURCE api/gpu.cpp api/c_api.cpp api/bench.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_definitions(cubelet_api PRIVATE CUBELET_VERSION="${PROJECT_VERSION}")
target_link_libraries(cubelet_api PUBLIC cubelet_pipeline)

# The installed library: the same objects, with only the C API in sight.
add_library(cubelet_shared SHARED $<TARGET_OBJECTS:cubelet_api>)
target_link_libraries(cubelet_shared PRIVATE cubelet_api)
target_link_options(cubelet_shared PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
set_target_properties(cubelet_shared PROPERTIES
  OUTPUT_NAME cubelet
  EXPORT_NAME cubelet
  LINKER_LANGUAGE CXX
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/api
  VERSION ${PROJECT_VERSION}
  SOVERSION 2
  PUBLIC_HEADER ${CMAKE_CURRENT_SOURCE_DIR}/api/cubelet.h)
