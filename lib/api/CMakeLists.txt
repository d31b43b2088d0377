add_library(cubelet_api STATIC c_api.cpp cubelet.cpp)
target_compile_definitions(cubelet_api PRIVATE CUBELET_VERSION="${PROJECT_VERSION}")
target_link_libraries(cubelet_api PUBLIC cubelet_pipeline)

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
