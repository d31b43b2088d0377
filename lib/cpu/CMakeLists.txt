find_package(hwy REQUIRED)
add_library(cubelet_highway INTERFACE)
target_link_libraries(cubelet_highway INTERFACE hwy::hwy)
# Vectors are kept in arrays, which scalable vector sets do not allow.
set(skipped "HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV")
target_compile_definitions(cubelet_highway INTERFACE "HWY_DISABLED_TARGETS=(${skipped})")

# Highway includes each of these again for each instruction set.
set(kernels encode.cpp decode.cpp planning.cpp pyramids.cpp key_ranges.cpp error_summary.cpp
            word_sum.cpp turbo/turbo_encode.cpp turbo/turbo_decode.cpp)
add_library(cubelet_cpu STATIC
  ${kernels} cpu_device.cpp cpu_engine.cpp instruction_sets.cpp plain_bases.cpp scratch_store.cpp
  streams.cpp turbo/turbo_bricks.cpp turbo/turbo_coarse.cpp)
target_link_libraries(cubelet_cpu PUBLIC cubelet_codec PRIVATE cubelet_highway)
set_property(SOURCE ${kernels} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
if(CUBELET_NATIVE)
  target_compile_definitions(cubelet_cpu PRIVATE HWY_COMPILE_ONLY_STATIC)
  target_compile_options(cubelet_cpu PRIVATE -march=native -mtune=generic)
endif()
# Neither changes a result; both let loops with conditions and roots become SIMD code.
target_compile_options(cubelet_cpu PRIVATE -fno-trapping-math -fno-math-errno)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # These passes turn selects back into branches, which GCC then cannot vectorise.
  set_property(SOURCE ${kernels} PROPERTY COMPILE_OPTIONS -fno-tree-sink -fno-thread-jumps -fno-tree-pre)
  # These make clones that `flatten` passes over, and which are then built for no instruction set.
  set_property(SOURCE ${kernels} APPEND PROPERTY COMPILE_OPTIONS -fno-ipa-sra -fno-ipa-cp)
  # This one joins two loops that would each be vector code into one that is not.
  set_property(SOURCE ${kernels} APPEND PROPERTY COMPILE_OPTIONS -fno-loop-unroll-and-jam)
  # For x86 in general, GCC copies 16 bytes at a time, and a wider load of those then stalls. It also
  # clears small arrays with `rep stos`, which is slow to start.
  include(CheckCXXCompilerFlag)
  check_cxx_compiler_flag(-mmove-max=512 CUBELET_HAS_WIDE_MOVES)
  if(CUBELET_HAS_WIDE_MOVES)
    set_property(SOURCE ${kernels} APPEND PROPERTY COMPILE_OPTIONS -mmove-max=512 -mstore-max=512
                                                                   -mstringop-strategy=libcall)
  endif()
elseif(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND CMAKE_BUILD_TYPE STREQUAL Release)
  # Clang's `flatten` goes one call deep. This makes dense data twice as fast.
  set_property(SOURCE ${kernels} PROPERTY COMPILE_OPTIONS -mllvm -inline-threshold=20000)
endif()
