find_package(hwy REQUIRED)
cubelet_add_test(cpu_tests
                 SOURCES cpu_test.cpp host_loops_test.cpp runs_test.cpp scratch_test.cpp
                         solo_test.cpp wanted_test.cpp
                 LIBRARIES cubelet_cpu hwy::hwy)
