if(CUBELET_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
endif()

if(NOT CUBELET_CUDA OR NOT CMAKE_CUDA_COMPILER)
  message(STATUS "cubelet: building without CUDA")
  add_library(cubelet_cuda STATIC absent.cpp)
  target_link_libraries(cubelet_cuda PUBLIC cubelet_stream)
  return()
endif()

# Code for sm_80 also runs on sm_86 and sm_89. Later cards compile the PTX when they first meet it.
set(CMAKE_CUDA_ARCHITECTURES "75-real;80-real;90" CACHE STRING "The GPUs to build for")
enable_language(CUDA)
# CMake before 3.25.2 does not know that nvcc has C++20.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20 PARENT_SCOPE)
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
find_package(CUDAToolkit 12 REQUIRED)

add_library(cubelet_cuda STATIC
  context.cpp decode.cu device.cpp encode.cu engine.cpp housing.cu sample.cu survey.cu transform.cu)
# The static runtime looks for the driver only when it is asked for a GPU.
target_link_libraries(cubelet_cuda PUBLIC cubelet_stream PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
set_target_properties(cubelet_cuda PROPERTIES CUDA_RUNTIME_LIBRARY None)

target_compile_options(cubelet_cuda PRIVATE
  "$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false;-Xcompiler=-Wall,-Wextra>")
if(CUBELET_WERROR)
  target_compile_options(cubelet_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>")
endif()
