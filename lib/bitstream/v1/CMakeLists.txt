# The decoder of format version 1. It is frozen: nothing in it follows the current format.
add_library(cubelet_v1 OBJECT
  v1_basis.cpp v1_cells.cpp v1_decoder.cpp v1_outliers.cpp v1_outline.cpp v1_transforms.cpp
  v1_values.cpp)
target_include_directories(cubelet_v1 PRIVATE ${PROJECT_SOURCE_DIR}/lib)
# Neither changes a result; both let loops with conditions become SIMD code.
target_compile_options(cubelet_v1 PRIVATE -fno-trapping-math -fno-math-errno)
