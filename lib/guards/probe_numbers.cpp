#include "guards/probe_numbers.hpp"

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
  Element{probe.type}.to_doubles(probe.values.data(), values);
  for (size_t i = 0; i < values.size(); ++i) values[i] = probe.seen[i] != 0 ? values[i] + 0.0 : NAN;
  for (size_t run = 0; run < runs.size(); ++run) {
    std::fill_n(&values[run * probe.places.run_length()], probe.places.overlap(run), NAN);
  }
  leave_out(missing);
}

void ProbeNumbers::leave_out(const MissingValues& missing) {
  for (const uint64_t bits : missing.fills) {
    if (is_finite(probe.type, bits)) std::ranges::replace(values, to_double(probe.type, bits), NAN);
  }
  const Interval valid =
      missing.valid ? Interval::of(probe.type, *missing.valid) : Interval{-DBL_MAX, DBL_MAX};
  size_t present = 0;
  size_t negative = 0;
  size_t positive = 0;
  for (double& value : values) {
    value = value >= valid.lowest ? value : NAN;
    value = value <= valid.highest ? value : NAN;
    present += std::isnan(value) ? 0 : 1;
    negative += value < 0 ? 1 : 0;
    positive += value > 0 ? 1 : 0;
  }
  present_count = present;
  negative_count = negative;
  positive_count = positive;
  range = {};
  const size_t length = probe.places.run_length();
  for (size_t run = 0; run < runs.size(); ++run) {
    Interval own;
    for (size_t i = 0; i < length; ++i) own.add(values[run * length + i]);
    range.add(runs[run] = own);
  }
  whole = are_whole(probe.type, values);
}

}  // namespace cubelet
