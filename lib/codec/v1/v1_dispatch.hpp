// Runs plain loops with the processor's vectors and fused multiply-add, if it has them.
#pragma once

namespace cubelet::v1 {

// kLoops and all that it calls must be always inlined, to take on the instruction set. This is not
// `target_clones`, which Clang 14 refuses on templates, and whose resolver runs before a sanitizer
// has started.
#if defined(__x86_64__) && !defined(__AVX2__)
template <auto kLoops, class... Arguments>
__attribute__((target("avx2,fma"))) void run_with_avx2(Arguments&... arguments) {
  kLoops(arguments...);
}

template <auto kLoops, class... Arguments>
void run_vectorised(Arguments&&... arguments) {
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    run_with_avx2<kLoops>(arguments...);
  } else {
    kLoops(arguments...);
  }
}
#else
template <auto kLoops, class... Arguments>
void run_vectorised(Arguments&&... arguments) {
  kLoops(arguments...);
}
#endif

}  // namespace cubelet::v1
