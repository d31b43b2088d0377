cubelet_add_test(turbo_tests SOURCES turbo_test.cpp LIBRARIES cubelet_cpu cubelet_cuda)
