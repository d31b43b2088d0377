#include "app/cli/values.hpp"

#include <charconv>
#include <cmath>

#include "app/cli/arguments.hpp"
#include "formats/io/words.hpp"

namespace cubelet::app {
namespace {

constexpr uint64_t kMaxLength = uint64_t{1} << 62;

template <class Number>
std::optional<Number> read_all(std::string_view text) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

// Moves the decimal point, so that "0.1%" is the very number that "0.001" is.
std::string from_percent(std::string_view text) {
  const std::string digits = lower_case(trimmed(text.substr(0, text.size() - 1)));
  const size_t mark = digits.find('e');
  if (mark == std::string::npos) return digits + "e-2";
  const auto exponent = read_all<int16_t>(std::string_view(digits).substr(mark + 1));
  return exponent ? fmt::format("{}e{}", digits.substr(0, mark), *exponent - 2) : std::string(text);
}

[[noreturn]] void refuse(std::string_view option, std::string_view text, std::string_view wanted) {
  throw UsageError("{}: '{}' is not {}", option, text, wanted);
}

}  // namespace

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    parts.push_back(text.substr(0, end));
  }
  return parts;
}

Real parse_number(std::string_view option, std::string_view text) {
  // Whole numbers are read apart, since a double does not hold every one of 64 bits.
  if (const auto whole = read_all<uint64_t>(text)) return static_cast<Real>(*whole);
  if (const auto whole = read_all<int64_t>(text)) return static_cast<Real>(*whole);
  const auto number = read_all<double>(text);
  if (!number || !std::isfinite(*number)) refuse(option, text, "a finite number, such as 0.001");
  return *number;
}

uint64_t parse_count(std::string_view option, std::string_view text, uint64_t least,
                     uint64_t most) {
  const auto count = read_all<uint64_t>(text);
  if (!count || *count < least || *count > most) {
    refuse(option, text, fmt::format("a whole number from {} to {}", least, most));
  }
  return *count;
}

uint64_t parse_size(std::string_view option, std::string_view text) {
  constexpr std::string_view kUnits = "kmgt";
  const std::string lower = lower_case(text);
  std::string_view digits = lower;
  if (digits.ends_with('b')) digits.remove_suffix(digits.ends_with("ib") ? 2 : 1);
  const size_t unit = digits.empty() ? std::string_view::npos : kUnits.find(digits.back());
  const bool has_unit = unit != std::string_view::npos;
  if (has_unit) digits.remove_suffix(1);
  const double size = std::ldexp(read_all<double>(trimmed(digits)).value_or(0),
                                 has_unit ? 10 * (static_cast<int>(unit) + 1) : 0);
  if (!(size >= 0x1p20 && size <= 0x1p62)) refuse(option, text, "a size from 1M up, such as 512M");
  return static_cast<uint64_t>(size);
}

Element parse_type(std::string_view option, std::string_view text) {
  std::string name = lower_case(text);
  if (name == "half") name = "f16";
  if (name == "float" || name == "single") name = "f32";
  if (name == "double") name = "f64";
  // "i8" and "u8" count bits. After a byte order they are NumPy's, and count bytes.
  auto element = Element::named(name);
  const size_t at = name.find_first_not_of("<>=|");
  if (!element && at <= 1 && name.size() == at + 2) {
    element = Element::of(name[at], name[at + 1] - '0', name[0] == '>');
  }
  if (!element) refuse(option, text, "a type, such as float32, f64, uint16 or int16be");
  return *element;
}

Dims parse_shape(std::string_view option, std::string_view text) {
  Dims shape;
  double values = 1;
  std::string lengths = lower_case(text);
  if (lengths.starts_with('(') && lengths.ends_with(')')) {
    lengths = lengths.substr(1, lengths.size() - 2);
  }
  for (const std::string_view part : split(lengths, text.find(',') == text.npos ? 'x' : ',')) {
    const auto length = read_all<uint64_t>(trimmed(part));
    if (!length || *length > kMaxLength) refuse(option, text, "a shape, such as 64x128x128");
    shape.push_back(*length);
    values *= static_cast<double>(*length);
  }
  if (shape.size() > kMaxRank || values > 0x1p56) {
    refuse(option, text, "within the limits of 32 axes and 2^56 values");
  }
  return shape;
}

Region parse_region(std::string_view option, std::string_view text) {
  Region region;
  for (const std::string_view part : split(text, ',')) {
    const std::vector<std::string_view> fields = split(part, ':');
    const auto field = [&](size_t i) { return i < fields.size() ? fields[i] : ""; };
    const auto first = field(0).empty() ? 0 : read_all<uint64_t>(field(0));
    const auto end = read_all<uint64_t>(field(1));
    const auto step = field(2).empty() ? 1 : read_all<uint64_t>(field(2));
    if (fields.size() < 2 || fields.size() > 3 || !first ||
        !(end ? *first < *end : field(1).empty())) {
      refuse(option, part, "a range FIRST:END with FIRST below END, as in 0:64,:,128:");
    }
    if (step.value_or(0) == 0) refuse(option, part, "a range with a step of 1 or more, as in ::8");
    region.ranges.push_back({*first, end, *step});
  }
  return region;
}

int parse_coarseness(std::string_view option, std::string_view text) {
  const int factor = read_all<int>(text).value_or(0);
  if (factor != 1 && factor != 2 && factor != 4 && factor != 8) refuse(option, text, "2, 4 or 8");
  return factor;
}

Bound parse_bound(std::string_view option, BoundKind kind, std::string_view text) {
  const bool is_fraction = kind == BoundKind::kRel || kind == BoundKind::kPointwise;
  const Real exact =
      parse_number(option, is_fraction && text.ends_with('%') ? from_percent(text) : text);
  auto value = static_cast<double>(exact);
  if (value > exact) value = std::nextafter(value, 0);
  if (const char* need = Bound{kind, value}.unmet_need()) refuse(option, text, need);
  return {kind, std::abs(value)};
}

int64_t parse_axis(std::string_view option, std::string_view text) {
  const auto axis = read_all<int64_t>(text);
  constexpr auto kAxes = static_cast<int64_t>(kMaxRank);
  if (!axis || *axis < -kAxes || *axis >= kAxes) {
    refuse(option, text, "the number of an axis, such as 0 for the first or -1 for the last");
  }
  return *axis;
}

bool parse_zeros(std::string_view option, std::string_view text) {
  if (text != "keep" && text != "loose") refuse(option, text, "keep or loose");
  return text == "keep";
}

Access parse_access(std::string_view option, std::string_view text) {
  const auto* found = std::ranges::find(kAccessNames, text);
  if (found == kAccessNames.end()) refuse(option, text, "boxes, maps or series");
  return static_cast<Access>(found - kAccessNames.begin());
}

Pattern parse_pattern(std::string_view option, std::string_view text) {
  const size_t equals = text.rfind('=');
  const std::string glob(text.substr(0, equals));
  const std::string_view tail = equals == std::string_view::npos ? "" : text.substr(equals + 1);
  const size_t colon = tail.find(':');
  const auto kind = bound_kind_named(tail.substr(0, colon));
  // Names may hold '=' too, as in "/run/T=300".
  if (!kind && (colon == std::string_view::npos || tail.find('/') != std::string_view::npos)) {
    return {std::string(text), {}};
  }
  if (!kind || glob.empty() ||
      (*kind == BoundKind::kLossless) != (colon == std::string_view::npos)) {
    refuse(option, text,
           "PATTERN=KIND:VALUE, with abs, rel, pointwise, psnr or ratio, or PATTERN=lossless");
  }
  if (*kind == BoundKind::kLossless) return {glob, Bound{}};
  return {glob, parse_bound(option, *kind, tail.substr(colon + 1))};
}

}  // namespace cubelet::app
