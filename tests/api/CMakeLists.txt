add_library(api_test_support STATIC support.cpp store.cpp)
target_link_libraries(api_test_support PUBLIC cubelet_api GTest::gtest)
target_include_directories(api_test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)

# What must hold on every device. Without a GPU, the CUDA half reports that it was skipped.
cubelet_add_test(api_tests
  SOURCES array_test.cpp bound_test.cpp lifetime_test.cpp memory_test.cpp target_test.cpp
  LIBRARIES api_test_support ${CMAKE_DL_LIBS})
set_source_files_properties(array_test.cpp PROPERTIES
  COMPILE_DEFINITIONS CUBELET_RELEASED_BYTES="${CMAKE_CURRENT_SOURCE_DIR}/release_0.1.cblv")

# More than 2^32 values. It takes minutes, so it is built on request and CTest leaves it out.
add_executable(huge_tests EXCLUDE_FROM_ALL huge_test.cpp)
target_link_libraries(huge_tests PRIVATE api_test_support GTest::gtest_main)
