cubelet_add_test(base_tests SOURCES number_test.cpp LIBRARIES cubelet_codec)
