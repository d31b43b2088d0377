// What the CPU's kernels were compiled for.
#pragma once

#include <string>

namespace cubelet::cpu {

// Highway's names, best first: "AVX3, AVX2, SSE4".
std::string built_instruction_sets();

}  // namespace cubelet::cpu
