#include "codec/turbo_plan.hpp"

#include <cmath>
#include <cstring>

#include "codec/envelope.hpp"
#include "codec/turbo/body.hpp"

namespace cubelet::turbo {
namespace {

// Nothing if the bound leaves no room for a lattice.
std::optional<uint64_t> unit_for(Type type, ErrorMode mode, double bound) {
  if (is_linear(type, mode)) {
    if (2 * bound < least_unit(type)) return std::nullopt;
    return bit_cast<uint64_t>(std::min(2 * bound, most_unit(type)));
  }
  if (mode == ErrorMode::kLossless || (mode == ErrorMode::kPointwise && !is_float(type)))
    return std::nullopt;
  if (is_float(type)) {
    const int fraction_bits = with_storage(type, []<class S>(S) { return S::kFractionBits; });
    bound = std::ldexp(std::min(bound, 0.5), fraction_bits);
  }
  if (bound < 1) return std::nullopt;
  return 2 * static_cast<uint64_t>(std::min(bound, std::ldexp(1, 8 * size_of(type) - 2))) + 1;
}

bool are_alike(const EncodeJob& a, const EncodeJob& b) {
  return a.planes.empty() && b.planes.empty() && a.values.type == b.values.type &&
         a.values.shape == b.values.shape && a.frame_count == b.frame_count &&
         a.own_width == b.own_width;
}

}  // namespace

TurboRules rules_of(const EncodeSettings& settings, Type type) {
  const Fills& fills = settings.fills;
  TurboRules rules{{},
                   0,
                   fills.valid_lowest_key,
                   fills.valid_highest_key,
                   settings.fixed_lattice,
                   settings.keep_extremes};
  with_storage(type, [&]<class S>(S) {
    const uint64_t lowest = S::kFloat ? S::key(S::kSign | (S::kExponent - 1), 0) : 0;
    const uint64_t highest = S::kFloat ? S::key(S::kExponent - 1, 0) : S::kAll;
    rules.lowest_key = std::max(rules.lowest_key, lowest);
    rules.highest_key = std::min(rules.highest_key, highest);
    const auto add = [&](uint64_t bits) {
      if (!rules.is_fill(bits)) rules.fills[rules.fill_count++] = bits;
    };
    for (const uint64_t bits : std::span(fills.bits, fills.count)) {
      if (!S::kFloat || !S::zero(static_cast<typename S::Word>(bits))) {
        add(bits);
      } else {
        add(0);
        add(S::kSign);
      }
    }
  });
  return rules;
}

TurboPlan::TurboPlan(const EncodeJob& job, const EncodeSettings& settings) {
  BrickHeader header = header_of(job, settings);
  const Type type = header.type;
  std::vector<TurboScale> scales;
  std::vector<double> per_bound;
  const auto add = [&](const PlaneBound& plane, bool is_constant) {
    // The decoder holds a constant plane to its value, whatever it was rounded to.
    const double size =
        std::max(std::abs(to_double(type, plane.lowest)), std::abs(to_double(type, plane.highest)));
    const auto unit =
        unit_for(type, header.error_mode, is_constant ? std::max(size, 1.0) : plane.bound);
    if (!unit) return false;
    scales.push_back({*unit, plane.lowest, plane.highest});
    if (is_float(type))
      task_.most_units = std::max(task_.most_units, size / bit_cast<double>(*unit));
    if (header.error_mode == ErrorMode::kAverage)
      per_bound.push_back(is_constant ? 0 : 1 / plane.bound);
    return true;
  };
  bool is_lossy = !job.planes.empty() || add({header.bound, 0, 0}, false);
  for (const PlaneBound& plane : job.planes)
    is_lossy = is_lossy && add(plane, plane.lowest == plane.highest);
  if (!is_lossy) {
    header.error_mode = ErrorMode::kLossless;
    scales = {{1, 0, 0}};
    per_bound.clear();
  }
  const uint32_t flags =
      (job.is_flat() ? kFlatFlag : 0) | (is_lossy && !job.planes.empty() ? kByPlaneFlag : 0);
  task_.brick = {job.values, job.frame_pitch, job.frame_count, header.error_mode, flags};

  const Bytes envelope = begin_brick(header, Body::kTurbo);
  first_scale_word_ = static_cast<int>(divide_up<size_t>(envelope.size(), 4)) + 1;
  std::vector<uint32_t> head(first_scale_word_ + scales.size() * TurboScale::kWords);
  std::memcpy(head.data(), envelope.data(), envelope.size());
  head[first_scale_word_ - 1] = flags;
  std::memcpy(&head[first_scale_word_], scales.data(), scales.size() * sizeof(TurboScale));
  shared_ = std::make_shared<Shared>(Shared{std::move(head), std::move(per_bound)});

  block_count_ = task_.brick.block_count();
  const uint64_t raw_bytes = job.values.shape.count() * job.frame_count * size_of(type);
  max_bytes_ =
      divide_up<uint64_t>(max_turbo_bytes(raw_bytes, block_count_, task_.brick.scale_count()), 4) *
      4;
}

std::vector<TurboPlan> TurboPlan::for_all(std::span<const EncodeJob> jobs,
                                          const EncodeSettings& settings) {
  std::vector<TurboPlan> plans;
  plans.reserve(jobs.size());
  const EncodeJob* last = nullptr;
  for (const EncodeJob& job : jobs) {
    if (last != nullptr && are_alike(job, *last)) {
      TurboBrick& brick = plans.emplace_back(plans.back()).task_.brick;
      brick.values = job.values;
      brick.frame_pitch = job.frame_pitch;
    } else {
      plans.emplace_back(job, settings);
    }
    last = &job;
  }
  return plans;
}

TurboTask TurboPlan::task(const uint32_t* head_words, const double* per_bounds) const {
  TurboTask task = task_;
  task.brick.scales = head_words + first_scale_word_;
  task.per_bound = per_bound().empty() ? nullptr : per_bounds;
  return task;
}

PlacedBrick TurboPlan::outcome(uint64_t size_bytes, const TurboTally& tally) const {
  const Type type = task_.brick.values.type;
  double worst = 0;
  if (task_.brick.error_mode == ErrorMode::kAverage) {
    worst = static_cast<double>(tally.worst);
    if (is_float(type))
      worst = type == Type::kF64 ? bit_cast<double>(tally.worst)
                                 : bit_cast<float>(static_cast<uint32_t>(tally.worst));
  }
  return {size_bytes,
          static_cast<double>(tally.squares) * kSquareUnit,
          worst,
          tally.worst == 0,
          BrickRange{{~tally.not_lowest, tally.highest}, (tally.findings & kFoundMarks) != 0},
          (tally.findings & kFoundLongList) != 0};
}

}  // namespace cubelet::turbo
