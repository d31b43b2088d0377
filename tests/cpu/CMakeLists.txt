find_package(hwy REQUIRED)
add_library(run_twins STATIC run_twins.cpp)
target_include_directories(run_twins PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(run_twins PUBLIC cubelet_base PRIVATE cubelet_highway)
cubelet_add_test(cpu_tests
                 SOURCES cpu_test.cpp host_loops_test.cpp runs_test.cpp scratch_test.cpp
                         solo_test.cpp wanted_test.cpp
                 LIBRARIES cubelet_cpu run_twins hwy::hwy)
