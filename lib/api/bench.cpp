#include "api/bench.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <numeric>

#include "pipeline/context.hpp"

namespace cubelet {
namespace {

constexpr size_t kLeastRuns = 3;
constexpr size_t kMostRuns = 15;
constexpr double kEnoughSeconds = 0.5;

pipeline::Backend& backend_of(const Codec& codec) {
  pipeline::Context& context = codec.context();
  if (context.choice() == pipeline::DeviceChoice::kCpu) return context.cpu();
  pipeline::Backend* gpu = context.start_gpu(context.gpu_index()).get().get();
  return gpu != nullptr ? *gpu : context.cpu();
}

double seconds_of(const std::function<void()>& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// `run` returns its own seconds. The first run only warms up.
double median_gb_per_s(size_t size_bytes, const std::function<double()>& run) {
  run();
  std::vector<double> seconds;
  while (seconds.size() < kLeastRuns ||
         (seconds.size() < kMostRuns &&
          std::accumulate(seconds.begin(), seconds.end(), 0.0) < kEnoughSeconds)) {
    seconds.push_back(run());
  }
  std::sort(seconds.begin(), seconds.end());
  return static_cast<double>(size_bytes) / 1e9 / seconds[seconds.size() / 2];
}

// A volume in the device's memory, and room for another like it.
class Resident {
 public:
  Resident(pipeline::Backend& backend, const BenchVolume& volume)
      : size_bytes(volume.bytes.size()),
        backend_(backend),
        input_(backend.device().allocate(size_bytes)),
        output_(backend.device().allocate(size_bytes)) {
    check_argument(std::ranges::max(volume.shape) <= INT32_MAX,
                   "bench takes no axis longer than 2^31 - 1");
    const Shape shape{static_cast<int>(volume.shape[0]), static_cast<int>(volume.shape[1]),
                      static_cast<int>(volume.shape[2])};
    input = dense_view(input_.get(), volume.element.type, shape);
    output = at(output_.get());
    backend.borrow_coder()->copy(at(const_cast<std::byte*>(volume.bytes.data())), input);
  }

  [[nodiscard]] std::vector<std::byte> fetch_output() const {
    std::vector<std::byte> bytes(size_bytes);
    backend_.borrow_coder()->copy(output, at(bytes.data()));
    return bytes;
  }

  // So that what an earlier run left there cannot pass for a result.
  void spoil_output() const {
    std::vector<std::byte> bytes(size_bytes, std::byte{0x7b});
    backend_.borrow_coder()->copy(at(bytes.data()), output);
  }

  size_t size_bytes;
  View input;
  View output;

 private:
  [[nodiscard]] View at(std::byte* data) const { return dense_view(data, input.type, input.shape); }

  pipeline::Backend& backend_;
  DeviceMemory input_;
  DeviceMemory output_;
};

void time_stages(Device& device, const Resident& values, Timings& timings) {
  using enum Stage;
  for (const auto& stage :
       {std::pair{"copy", kCopy}, std::pair{"wavelet", kWavelet},
        std::pair{"inverse_wavelet", kInverseWavelet}, std::pair{"tensor", kTensor}}) {
    const auto run = [&] { return device.time_stage(stage.second, values.input, values.output); };
    timings.gb_per_s.emplace_back(stage.first, median_gb_per_s(values.size_bytes, run));
  }
}

}  // namespace

bool times_a_gpu(const Codec& codec) { return backend_of(codec).device().is_gpu(); }

BenchVolume make_waves(uint64_t edge) {
  // The wave as a function of distance, at 16 samples a voxel.
  constexpr float kSamples = 16;
  std::vector<float> wave(2 * edge * static_cast<size_t>(kSamples));
  for (size_t i = 0; i < wave.size(); ++i) {
    const float r = static_cast<float>(i) / kSamples;
    wave[i] = std::cos(0.2F * r + 3 * std::sin(0.031F * r)) * std::cos(0.017F * r) / (1 + r / 60);
  }
  const auto size = static_cast<float>(edge);
  const std::array<std::array<float, 3>, 3> sources = {
      {{0.3F, 0.4F, 0.2F}, {0.8F, 0.1F, 0.6F}, {0.5F, 0.9F, 0.9F}}};

  BenchVolume volume{{}, {edge, edge, edge}, std::vector<std::byte>(edge * edge * edge * 4)};
  std::vector<float> row(edge);
  for (uint64_t line = 0; line < edge * edge; ++line) {
    const uint64_t plane = line / edge;
    std::fill(row.begin(), row.end(), 0.0F);
    for (const auto& source : sources) {
      const float dz = static_cast<float>(plane) - source[0] * size;
      const float dy = static_cast<float>(line % edge) - source[1] * size;
      for (int x = 0; x < static_cast<int>(edge); ++x) {
        const float dx = static_cast<float>(x) - source[2] * size;
        const float place = kSamples * std::sqrt(dz * dz + dy * dy + dx * dx);
        const int i = static_cast<int>(place);
        row[x] += wave[i] + (wave[i + 1] - wave[i]) * (place - static_cast<float>(i));
      }
    }
    std::memcpy(&volume.bytes[line * edge * 4], row.data(), edge * 4);
  }
  return volume;
}

Timings time_codec(const Codec& codec, const BenchVolume& volume, Request request,
                   const RoundTripCheck& check) {
  pipeline::Backend& backend = backend_of(codec);
  const Resident values(backend, volume);
  Timings timings;
  timings.threads = codec.context().threads();
  // The single stages take float32 alone, and their speed does not depend on the values.
  if (volume.element.type == Type::kF32) {
    time_stages(backend.device(), values, timings);
  } else {
    const auto edge = static_cast<uint64_t>(std::cbrt(static_cast<double>(values.size_bytes) / 4));
    time_stages(backend.device(), Resident(backend, make_waves(edge / 32 * 32 + 32)), timings);
  }

  const Type type = volume.element.type;
  ArrayView input{values.input.data, type, volume.array_shape};
  if (input.shape.empty()) input.shape.assign(volume.shape.begin(), volume.shape.end());
  const ArrayView output{values.output.data, type, input.shape};
  EncodeReport report;
  const auto round_trip = [&](std::span<std::byte> room) {
    const double encoding = median_gb_per_s(values.size_bytes, [&] {
      return seconds_of([&] { report = codec.encode_into(input, request, room); });
    });
    values.spoil_output();
    const double decoding = median_gb_per_s(values.size_bytes, [&] {
      return seconds_of(
          [&] { codec.decode(codec.open(room.first(report.encoded_bytes)), output); });
    });
    check(values.fetch_output(), report.error_limit);
    return std::pair{encoding, decoding};
  };
  const uint64_t max_bytes = codec.max_encoded_bytes(type, input.shape);
  const DeviceMemory bricks = backend.device().allocate(max_bytes);
  const std::unique_ptr<Coder> pinner = backend.device().make_coder();
  for (const auto& [speed, suffix] :
       {std::pair{Speed::kTurbo, "_turbo"}, std::pair{Speed::kFast, "_fast"},
        std::pair{Speed::kDefault, ""}}) {
    request.speed = speed;
    const auto on_device = round_trip({bricks.get(), max_bytes});
    // The CPU's memory is the host's.
    const auto on_host =
        backend.device().is_gpu() ? round_trip(pinner->staging(report.encoded_bytes)) : on_device;
    const std::string encode = std::string("encode") + suffix;
    const std::string decode = std::string("decode") + suffix;
    timings.gb_per_s.insert(timings.gb_per_s.end(), {{encode, on_device.first},
                                                     {decode, on_device.second},
                                                     {encode + "_to_host", on_host.first},
                                                     {decode + "_from_host", on_host.second}});
    timings.ratios.at(static_cast<size_t>(speed)) =
        static_cast<double>(values.size_bytes) / static_cast<double>(report.encoded_bytes);
  }
  timings.device = report.device;
  timings.error_limit = report.error_limit;
  return timings;
}

}  // namespace cubelet
