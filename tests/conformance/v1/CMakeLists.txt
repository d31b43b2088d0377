cubelet_add_test(v1_conformance_tests
  SOURCES golden_test.cpp plain/decoder.cpp plain/side_information.cpp plain/values.cpp
  LIBRARIES api_test_support fmt::fmt PkgConfig::xxhash PkgConfig::zstd)
target_compile_definitions(v1_conformance_tests PRIVATE CUBELET_FORMAT_TESTS="${CMAKE_CURRENT_SOURCE_DIR}")

# tests/app/test_released.py runs it.
add_executable(released_caller released_caller.c)
target_link_libraries(released_caller PRIVATE cubelet_shared m)
