add_library(cubelet_api STATIC
  bound.cpp
  container.cpp
  context.cpp
  cubelet.cpp
  decoder.cpp
  encoder.cpp
  geometry.cpp
  goal.cpp
  job.cpp
  pass.cpp
  plan.cpp
  search.cpp
  source.cpp
  sweep.cpp
  thread_pool.cpp
  trials.cpp
  worker.cpp)
target_include_directories(cubelet_api PUBLIC ${PROJECT_SOURCE_DIR}/lib)
target_compile_definitions(cubelet_api PRIVATE CUBELET_VERSION="${PROJECT_VERSION}")
target_link_libraries(cubelet_api
  PUBLIC cubelet_cpu cubelet_cuda cubelet_stream Threads::Threads
  PRIVATE fmt::fmt PkgConfig::xxhash)

# The installed library: the same objects, with only the C API in sight.
add_library(cubelet_shared SHARED $<TARGET_OBJECTS:cubelet_api>)
target_link_libraries(cubelet_shared PRIVATE cubelet_api)
target_link_options(cubelet_shared PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(cubelet_shared PROPERTIES
  OUTPUT_NAME cubelet
  EXPORT_NAME cubelet
  LINKER_LANGUAGE CXX
  VERSION ${PROJECT_VERSION}
  SOVERSION 1
  PUBLIC_HEADER ${CMAKE_CURRENT_SOURCE_DIR}/cubelet.h)
