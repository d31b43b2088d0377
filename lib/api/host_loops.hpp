// Loops over values in host memory, in the best instruction set that the processor has.
#pragma once

#include "cpu/error_summary.hpp"
#include "cpu/word_sum.hpp"
