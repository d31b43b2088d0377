#include "guards/probe_numbers.hpp"

#include <cstring>

#include "base/number.hpp"

namespace cubelet {
namespace {

bool are_whole(Type type, const std::vector<double>& numbers) {
  const double most = type == Type::kF16 ? 0x1p11 : (type == Type::kF32 ? 0x1p24 : 0x1p53);
  return !is_float(type) || std::ranges::none_of(numbers, [&](double number) {
    return std::abs(number) > most || number - std::floor(number) > 0;
  });
}

}  // namespace

Interval Interval::of(Type type, ValueRange range) {
  return {to_double(type, range.lowest), to_double(type, range.highest)};
}

ProbeNumbers::ProbeNumbers(Probe taken, const MissingValues& missing)
    : probe(std::move(taken)), values(probe.seen.size()), runs(probe.places.run_count()) {
  if (values.empty()) return;
  Element{probe.type}.to_doubles(probe.values.data(), values);
  if (std::memchr(probe.seen.data(), 0, probe.seen.size()) != nullptr) {
    for (size_t i = 0; i < values.size(); ++i) values[i] = probe.seen[i] != 0 ? values[i] : NAN;
  }
  for (size_t run = 0; run < runs.size(); ++run) {
    std::fill_n(&values[run * probe.places.run_length()], probe.places.overlap(run), NAN);
  }
  leave_out(missing);
}

void ProbeNumbers::leave_out(const MissingValues& missing) {
  for (const uint64_t bits : missing.fills) {
    if (!is_finite(probe.type, bits)) continue;
    std::ranges::replace(values, fills.emplace_back(to_double(probe.type, bits)), NAN);
  }
  const Interval valid =
      missing.valid ? Interval::of(probe.type, *missing.valid) : Interval{-DBL_MAX, DBL_MAX};
  present_count = negative_count = positive_count = 0;
  range = {};
  const size_t length = probe.places.run_length();
  for (size_t run = 0; run < runs.size(); ++run) {
    const std::span<double> own = std::span(values).subspan(run * length, length);
    Interval ends;
    double sum = 0;
    for (const double value : own) {
      ends.add(value);
      sum += value;
    }
    // Most runs are all present, and of one sign.
    if (!std::isnan(sum) && valid.holds(ends) && !ends.holds(0)) {
      present_count += length;
      (ends.lowest > 0 ? positive_count : negative_count) += length;
    } else {
      ends = {};
      for (double& value : own) {
        value = valid.holds(value) ? value + 0.0 : NAN;
        ends.add(value);
        present_count += std::isnan(value) ? 0 : 1;
        negative_count += value < 0 ? 1 : 0;
        positive_count += value > 0 ? 1 : 0;
      }
    }
    range.add(runs[run] = ends);
  }
  whole = are_whole(probe.type, values);
}

}  // namespace cubelet
