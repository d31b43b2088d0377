add_library(cubelet_cuda STATIC absent.cpp)
target_link_libraries(cubelet_cuda PUBLIC cubelet_stream)
