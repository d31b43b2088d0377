cubelet_add_test(core_tests SOURCES number_test.cpp LIBRARIES cubelet_stream)
