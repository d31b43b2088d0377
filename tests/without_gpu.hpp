// What a test does when it needs a GPU and finds none.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <string_view>

// Leaves the test or its SetUp: skipped, or failed if CUBELET_REQUIRE_GPU is 1.
#define CUBELET_LEAVE_WITHOUT_GPU(reason)                             \
  do {                                                                \
    const char* required = std::getenv("CUBELET_REQUIRE_GPU");        \
    if (required != nullptr && std::string_view(required) == "1") {   \
      GTEST_FAIL() << "CUBELET_REQUIRE_GPU is set, but " << (reason); \
    }                                                                 \
    GTEST_SKIP() << (reason);                                         \
  } while (false)
