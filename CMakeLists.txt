cmake_minimum_required(VERSION 3.22)
project(cubelet VERSION 0.3.0 LANGUAGES C CXX
        DESCRIPTION "Error-bounded compression of 3D volumes in HDF5, on the GPU or the CPU")
include(GNUInstallDirs)

option(CUBELET_CUDA "Build the CUDA back end if nvcc is found" ON)
option(CUBELET_NATIVE "Build for this machine's processor and GPUs alone, which is quicker" OFF)
option(CUBELET_WERROR "Treat warnings as errors" OFF)
option(CUBELET_TESTS "Build the tests" ON)
option(CUBELET_PYTHON "Build the Python module; pip sets this" OFF)
option(CUBELET_FUZZ "Build the libFuzzer programs (needs Clang)" OFF)
set(CUBELET_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Decoded bits must not depend on which products the compiler fuses.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-ffp-contract=off>")
if(CUBELET_WERROR)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Werror>)
endif()

if(CUBELET_SANITIZE)
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${CUBELET_SANITIZE};-fno-sanitize-recover=all>")
  add_compile_definitions(CUBELET_SANITIZED)
  add_link_options(-fsanitize=${CUBELET_SANITIZE})
endif()
if(CUBELET_FUZZ)
  # Edge counters alone: tracing each comparison makes the codec several times slower.
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-fsanitize-coverage=inline-8bit-counters,pc-table>")
endif()

include(cmake/Prerequisites.cmake)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

# cubelet_library(NAME PATTERNS...) makes the static library cubelet_NAME. Reading the same headers
# for each small file is most of a first build, so its sources are joined. For quicker builds after
# small edits, configure with -DCMAKE_UNITY_BUILD=OFF.
function(cubelet_library name)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_library(cubelet_${name} STATIC ${sources})
  if(NOT DEFINED CMAKE_UNITY_BUILD)
    set_target_properties(cubelet_${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 48)
  endif()
endfunction()

foreach(part lib formats app)
  add_subdirectory(${part})
endforeach()
if(CUBELET_PYTHON)
  add_subdirectory(python)
endif()
if(CUBELET_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
  add_subdirectory(tests)
endif()

# Even a sanitized build optimises the loops over every value.
if(CUBELET_SANITIZE)
  foreach(hot cubelet_cpu cubelet_codec cubelet_v1 api_test_support plain_decoder)
    if(TARGET ${hot})
      target_compile_options(${hot} PRIVATE -O1)
    endif()
  endforeach()
endif()

include(cmake/Install.cmake)
