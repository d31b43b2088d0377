// What turns plain code into vector code for one instruction set.
#pragma once

#ifdef __clang__
#define CUBELET_INDEPENDENT
#else
#define CUBELET_INDEPENDENT _Pragma("GCC ivdep")
#endif
#define CUBELET_ENTRY_POINT __attribute__((flatten, noinline))
