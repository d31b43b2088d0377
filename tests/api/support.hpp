// Volumes, round trips through the C API, and an exact check of the promises.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "api/cubelet.h"

namespace api_test {

using Extent = std::array<uint64_t, 3>;
using Buffer = std::vector<std::byte>;
using Number = long double;  // holds every value of every type exactly

int size_of(cubelet_type type);
Number lowest_of(cubelet_type type);
Number highest_of(cubelet_type type);
// Of the nearest value that the type has.
uint64_t bits_of(cubelet_type type, Number number);

struct Volume {
  cubelet_type type = CUBELET_FLOAT32;
  Extent shape{};
  Buffer bytes;

  [[nodiscard]] uint64_t count() const { return shape[0] * shape[1] * shape[2]; }
  [[nodiscard]] uint64_t bits(uint64_t index) const;
  void set_bits(uint64_t index, uint64_t pattern);
  [[nodiscard]] Number number(uint64_t index) const;
  void set_number(uint64_t index, Number value) { set_bits(index, bits_of(type, value)); }
};

// `value` maps a smooth wave between -1 and 1 to the number to store.
Volume make_volume(cubelet_type type, Extent shape, const std::function<Number(double)>& value);
// The wave, with a little noise, between about -100 and 100, or 0 and 200 if the type is unsigned.
Volume wave_volume(cubelet_type type, Extent shape);

cubelet_settings bound(cubelet_bound_kind kind, double value = 0);

using ContextPtr = std::unique_ptr<cubelet_context, decltype(&cubelet_close)>;
ContextPtr open_context(const char* device, int threads = 2, uint64_t memory_bytes = 0);

struct Encoded {
  cubelet_status status = CUBELET_OK;
  Buffer bytes;
  cubelet_report report{};
};
// `values` stands in for the volume's own bytes, if it is given.
Encoded encode(cubelet_context* context, const Volume& volume, const cubelet_settings& settings,
               const void* values = nullptr);
// Throws if decoding fails.
Volume decode(cubelet_context* context, const Buffer& bytes);

// Missing values, the range and the bound, all compared without rounding. For PSNR and RATIO the
// bound is the reported `error_limit`.
testing::AssertionResult keeps_promises(const Volume& original, const Volume& decoded,
                                        const cubelet_settings& settings, double error_limit);
testing::AssertionResult round_trips(cubelet_context* context, const Volume& volume,
                                     const cubelet_settings& settings);
double psnr_of(const Volume& original, const Volume& decoded);

// A suite whose tests run once on the CPU and once on CUDA.
class OnEachDevice : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;
  void TearDown() override { cubelet_close(context); }

  cubelet_context* context = nullptr;
};

#define RUN_ON_EACH_DEVICE(Suite)                                         \
  INSTANTIATE_TEST_SUITE_P(Device, Suite, testing::Values("cpu", "cuda"), \
                           [](const auto& device) { return device.param; })

}  // namespace api_test
