# Code for sm_80 also runs on sm_86 and sm_89. Later cards compile the PTX when they first meet it.
set(architectures 75-real 80-real 90)
if(CMAKE_CUDA_ARCHITECTURES)
  set(architectures ${CMAKE_CUDA_ARCHITECTURES})
elseif(CUBELET_NATIVE)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                  OUTPUT_VARIABLE capabilities ERROR_QUIET)
  string(REGEX MATCHALL "[0-9]+\\.[0-9]" architectures "${capabilities}")
  list(TRANSFORM architectures REPLACE "\\.(.)" "\\1-real")
  list(REMOVE_DUPLICATES architectures)
endif()
if(CUBELET_CUDA AND architectures)
  include(CheckLanguage)
  check_language(CUDA)
endif()

if(NOT CUBELET_CUDA OR NOT architectures OR NOT CMAKE_CUDA_COMPILER)
  message(STATUS "cubelet: building without CUDA")
  add_library(cubelet_cuda STATIC absent.cpp)
  target_link_libraries(cubelet_cuda PUBLIC cubelet_codec)
  return()
endif()

set(CMAKE_CUDA_ARCHITECTURES ${architectures})
enable_language(CUDA)
# CMake before 3.25.2 does not know that nvcc has C++20.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20 PARENT_SCOPE)
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
find_package(CUDAToolkit 12 REQUIRED)

file(GLOB kernels CONFIGURE_DEPENDS *.cu turbo/*.cu)
add_library(cubelet_cuda STATIC cuda_device.cpp cuda_engine.cpp current_context.cpp
  turbo/turbo_batches.cpp ${kernels})
# The static runtime looks for the driver only when it is asked for a GPU.
target_link_libraries(cubelet_cuda PUBLIC cubelet_codec PRIVATE cubelet_cpu CUDA::cudart_static ${CMAKE_DL_LIBS})
set_target_properties(cubelet_cuda PROPERTIES CUDA_RUNTIME_LIBRARY None)

target_compile_options(cubelet_cuda PRIVATE
  "$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false;-Xcompiler=-Wall,-Wextra>")
if(CUBELET_WERROR)
  target_compile_options(cubelet_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>")
endif()
