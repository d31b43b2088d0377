#include "formats/conventions/missing_values.hpp"

#include <cctype>
#include <charconv>
#include <cmath>

#include "base/number.hpp"
#include "formats/io/words.hpp"

namespace cubelet {
namespace {

template <class Number>
std::optional<Real> parse_word(std::string_view word) {
  Number number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  const std::string_view suffix = word.substr(end - word.data());
  // CDL and C mark a number's type with letters.
  if (error != std::errc() || suffix.find_first_not_of("fFdDsSbBlLuU") != std::string_view::npos ||
      !std::isfinite(static_cast<Real>(number))) {
    return std::nullopt;
  }
  return number;
}

std::optional<Real> number_in(std::string word) {
  if (word.starts_with('+')) word.erase(0, 1);
  // Fortran's 1D20.
  if (const size_t at = word.find_first_of("dD"); at != std::string::npos && at + 1 < word.size()) {
    word[at] = 'e';
  }
  // Whole numbers are read apart, since a double does not hold every one of 64 bits.
  if (const auto whole = parse_word<uint64_t>(word)) return whole;
  if (const auto whole = parse_word<int64_t>(word)) return whole;
  return parse_word<double>(word);
}

// The first key of a finite value for which `is_past` holds, or the one after the last. It holds
// for all values from some value on.
template <class IsPast>
Real first_key(Element element, const IsPast& is_past) {
  const uint64_t middle = uint64_t{1} << (8 * element.size() - 1);
  Real low = 0;
  Real high = 2.0L * middle;
  while (low < high) {
    const auto key = static_cast<uint64_t>(low + std::floor((high - low) / 2));
    const std::optional<Real> value = element.value_of(bits_of_key(element.type, key));
    if (value ? is_past(*value) : key >= middle) {
      high = key;
    } else {
      low = key + 1.0L;
    }
  }
  return low;
}

}  // namespace

std::vector<Real> numbers_in(std::string_view text) {
  constexpr std::string_view kSeparators = " \t\r\n,;[]()'\"";
  std::vector<Real> numbers;
  while (!text.empty()) {
    const std::string_view word = text.substr(0, text.find_first_of(kSeparators));
    if (const auto number = number_in(std::string(word))) numbers.push_back(*number);
    text.remove_prefix(std::min(text.size(), word.size() + 1));
  }
  return numbers;
}

std::vector<Real> declared_numbers(const AttributeSet& attributes, const char* name) {
  const AttributeValue value = attributes.value(name);
  return value.numbers.empty() ? numbers_in(value.text) : value.numbers;
}

std::vector<Real> fills_in(const AttributeSet& attributes) {
  // In lower case, and with letters alone.
  constexpr std::string_view kKin[] = {
      "fillvalue",     "missingvalue", "missingvalues", "missing",         "missingdata",
      "fmissingvalue", "nodata",       "nodatavalue",   "nodatavals",      "gdalnodata",
      "undetect",      "undef",        "badvalue",      "badvaluescaled",  "codemissingvalue",
      "blank",         "nullvalue",    "invalidvalue",  "dataignorevalue", "errorvalue"};
  std::vector<std::string> names{"_FillValue", "missing_value"};
  for (const std::string& name : attributes.names()) {
    std::string letters = lower_case(name);
    std::erase_if(letters, [](unsigned char letter) { return !std::isalpha(letter); });
    if (std::ranges::count(kKin, letters) > 0 && name != names[0] && name != names[1]) {
      names.push_back(name);
    }
  }
  std::vector<Real> fills;
  for (const std::string& name : names) {
    std::ranges::copy(declared_numbers(attributes, name.c_str()), std::back_inserter(fills));
  }
  return fills;
}

std::optional<ValueRange> valid_range_of(Element element, const AttributeSet& attributes) {
  const std::vector<Real> pair = declared_numbers(attributes, "valid_range");
  const bool paired = pair.size() == 2;
  const auto end = [&](size_t side, const char* name, Real absent) {
    const std::vector<Real> own =
        paired ? std::vector{pair[side]} : declared_numbers(attributes, name);
    return own.size() == 1 && !std::isnan(own[0]) ? own[0] : absent;
  };
  Real lowest = end(0, "valid_min", -HUGE_VALL);
  Real highest = end(1, "valid_max", HUGE_VALL);
  if (lowest == -HUGE_VALL && highest == HUGE_VALL) return std::nullopt;

  // CF wants these in the packed type. Older files give them as floats, in physical units.
  if (element.kind() != 'f' &&
      (paired ? attributes.value("valid_range").is_float
              : attributes.value("valid_min").is_float || attributes.value("valid_max").is_float)) {
    const auto one = [&](const char* name, Real absent) {
      const std::vector<Real> numbers = attributes.numbers(name);
      return numbers.size() == 1 && std::isnormal(numbers[0]) ? numbers[0] : absent;
    };
    const Real scale = one("scale_factor", 1);
    const auto packed = [&](Real limit) { return (limit - one("add_offset", 0)) / scale; };
    // A stored value that as a physical one is far out of the type's reach is meant as it stands.
    const auto is_stored = [&](Real limit) {
      return element.bits_of(limit) &&
             std::abs(packed(limit)) > std::ldexp(4.0L, 8 * static_cast<int>(element.size()));
    };
    if (!is_stored(lowest) && !is_stored(highest)) {
      const auto [low, high] = std::minmax({packed(lowest), packed(highest)});
      // netCDF4 takes whole numbers as they stand. Values outside either reading then stay exact,
      // unless that reading leaves so little that nobody can be using it.
      constexpr Real kLeastShare = 1.0L / 8;
      const auto fits = [&](Real limit) { return std::isinf(limit) || element.bits_of(limit); };
      const Real shared = std::min(high, highest) - std::max(low, lowest);
      const bool has_two_readings =
          fits(lowest) && fits(highest) && shared > 0 &&
          (one("add_offset", 0) == 0 ? shared > 1 : shared >= kLeastShare * (high - low));
      lowest = has_two_readings ? std::max(low, lowest) : low;
      highest = has_two_readings ? std::min(high, highest) : high;
    }
  }

  const Real first = first_key(element, [&](Real value) { return value >= lowest; });
  const Real past = first_key(element, [&](Real value) { return value > highest; });
  const bool all = first == first_key(element, [](Real) { return true; }) &&
                   past == first_key(element, [](Real) { return false; });
  if (all || first >= past) return std::nullopt;
  return ValueRange{bits_of_key(element.type, static_cast<uint64_t>(first)),
                    bits_of_key(element.type, static_cast<uint64_t>(past - 1))};
}

}  // namespace cubelet
