cubelet_add_test(format_tests
  SOURCES golden_test.cpp plain/decoder.cpp plain/side_information.cpp plain/values.cpp
  LIBRARIES api_test_support fmt::fmt PkgConfig::xxhash PkgConfig::zstd)
target_compile_definitions(format_tests PRIVATE CUBELET_FORMAT_TESTS="${CMAKE_CURRENT_SOURCE_DIR}")

add_executable(make_golden EXCLUDE_FROM_ALL make_golden.cpp)
target_link_libraries(make_golden PRIVATE api_test_support fmt::fmt PkgConfig::xxhash)
