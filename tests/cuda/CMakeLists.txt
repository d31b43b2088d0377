cubelet_add_test(cuda_tests SOURCES cuda_test.cpp LIBRARIES cubelet_cpu cubelet_cuda ${CMAKE_DL_LIBS})
