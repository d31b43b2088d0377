// Times the codec and its stages on a volume that lies in a device's memory.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "api/cubelet.hpp"
#include "base/element.hpp"

namespace cubelet {

struct BenchVolume {
  Element element;
  std::array<uint64_t, 3> shape{};
  std::vector<std::byte> bytes;
  Dims array_shape{};  // the same values as the codec is given them, if not in that shape
};

struct Timings {
  std::string device;
  int threads = 0;
  double error_limit = 0;
  std::array<double, 3> ratios{};  // by Speed
  std::vector<std::pair<std::string, double>> gb_per_s;
};

// Whether the codec's timings will be a GPU's. Under `auto` they are if there is one.
bool times_a_gpu(const Codec& codec);

// Overlapping spherical waves, as float32.
BenchVolume make_waves(uint64_t edge);

// `check` gets what each encoding decodes to, and the limit that its errors must keep.
using RoundTripCheck = std::function<void(const std::vector<std::byte>&, double error_limit)>;
Timings time_codec(const Codec& codec, const BenchVolume& volume, Request request,
                   const RoundTripCheck& check);

}  // namespace cubelet
