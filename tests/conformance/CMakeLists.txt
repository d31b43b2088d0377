add_library(plain_decoder STATIC
  plain/decoder.cpp plain/values.cpp v1/plain/blocks.cpp v1/plain/side_information.cpp
  v2/plain/blocks.cpp v2/plain/classes.cpp v2/plain/directory.cpp v2/plain/numberings.cpp
  v2/plain/parts.cpp v2/plain/pieces.cpp v3/plain/pyramid.cpp v3/plain/symbols.cpp
  v3/plain/turbo.cpp v3/plain/uppers.cpp)
target_include_directories(plain_decoder PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(plain_decoder PUBLIC CUBELET_CHECKOUT="${PROJECT_SOURCE_DIR}")
target_link_libraries(plain_decoder PUBLIC PkgConfig::xxhash PkgConfig::zstd)

add_library(conformance_support STATIC golden.cpp v2/cases.cpp)
target_link_libraries(conformance_support PUBLIC plain_decoder cubelet_cpu fmt::fmt)

cubelet_add_test(conformance_tests SOURCES v1/golden_test.cpp v2/format_test.cpp v3/format3_test.cpp
                 LIBRARIES conformance_support api_test_support)
