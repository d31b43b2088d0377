#include "formats/mrc/mrc.hpp"

#include <cmath>

#include "formats/anatomy/header_reader.hpp"
#include "formats/anatomy/placed_values.hpp"
#include "formats/io/failure.hpp"

namespace cubelet {
namespace mrc {
namespace {

// Where the header's fields lie. Each has 4 bytes.
enum Field : uint64_t {
  kColumns = 0,
  kRows = 4,
  kSections = 8,
  kMode = 12,
  kSectionsOfVolume = 36,
  kAxisOrder = 64,
  kLowest = 76,
  kHighest = 80,
  kMean = 84,
  kSpaceGroup = 88,
  kExtendedBytes = 92,
  kVersion = 108,
  kImodStamp = 152,
  kImodFlags = 156,
  kMark = 208,
  kMachineStamp = 212,
  kDeviation = 216,
  kHeaderBytes = 1024,
};

constexpr int64_t kRgbMode = 16;
constexpr int64_t kNibbleMode = 101;

std::optional<Element> element_of_mode(int64_t mode, bool big) {
  switch (mode) {
    case 0:
      return Element{Type::kI8};
    case 1:
    case 3:
      return Element{Type::kI16, big, /*complex=*/mode == 3};
    case 2:
    case 4:
      return Element{Type::kF32, big, /*complex=*/mode == 4};
    case 6:
      return Element{Type::kU16, big};
    case 12:
      return Element{Type::kF16, big};
    case kRgbMode:
    case kNibbleMode:
      return Element{Type::kU8};
    default:
      return std::nullopt;
  }
}

// The main header, in one byte order.
struct MapHeader {
  std::string_view bytes;
  bool big = false;

  [[nodiscard]] int64_t at(uint64_t field) const { return signed_of(bytes.substr(field, 4), big); }
  [[nodiscard]] float real_at(uint64_t field) const {
    return std::bit_cast<float>(static_cast<uint32_t>(at(field)));
  }

  // Nothing if the mode or the lengths make no sense.
  [[nodiscard]] std::optional<Placement> placement() const {
    const std::optional<Element> element = element_of_mode(at(kMode), big);
    if (!element ||
        std::min({at(kColumns), at(kRows), at(kSections), at(kExtendedBytes) + 1}) < 1) {
      return std::nullopt;
    }
    const auto length = [&](Field field) { return static_cast<uint64_t>(at(field)); };
    Dims shape{length(kSections), length(kRows), length(kColumns)};
    if (at(kMode) == kNibbleMode) shape[2] = (shape[2] + 1) / 2;
    const bool stacks_volumes = at(kSpaceGroup) >= 401 && at(kSpaceGroup) <= 630 &&
                                at(kSectionsOfVolume) > 0 &&
                                at(kSections) % at(kSectionsOfVolume) == 0;
    if (stacks_volumes) {
      shape[0] = length(kSectionsOfVolume);
      shape.insert(shape.begin(), length(kSections) / shape[0]);
    } else if (shape[0] == 1 && at(kSpaceGroup) == 0) {
      shape.erase(shape.begin());
    }
    if (at(kMode) == kRgbMode) shape.push_back(3);
    shape = element->with_parts(shape);
    return Placement{*element, shape, shape, {{kHeaderBytes + length(kExtendedBytes)}}};
  }

  // Infinite if the header makes no sense.
  [[nodiscard]] Real file_bytes() const {
    const std::optional<Placement> array = placement();
    if (!array) return HUGE_VALL;
    auto size = static_cast<Real>(array->element.size());
    for (const uint64_t length : array->shape) size *= static_cast<Real>(length);
    return size + static_cast<Real>(array->runs[0].offset);
  }
};

// Many programs write a wrong machine stamp, so it decides only if both orders fit the file.
MapHeader header_of(std::string_view bytes, uint64_t file_bytes) {
  const MapHeader stamped{bytes, bytes[kMachineStamp] == 0x11};
  const MapHeader other{bytes, !stamped.big};
  const bool fits = stamped.file_bytes() <= static_cast<Real>(file_bytes);
  return fits || stamped.file_bytes() <= other.file_bytes() ? stamped : other;
}

bool recognises(std::string_view head, uint64_t file_bytes) {
  if (head.size() < kHeaderBytes) return false;
  const MapHeader header = header_of(head, file_bytes);
  if (head.substr(kMark, 3) == "MAP") return header.placement().has_value();
  // Files from before 2000 have no mark.
  const int64_t axes[] = {header.at(kAxisOrder), header.at(kAxisOrder + 4),
                          header.at(kAxisOrder + 8)};
  return std::ranges::is_permutation(axes, std::array{1, 2, 3}) &&
         header.file_bytes() == static_cast<Real>(file_bytes);
}

// Bytes are signed since MRC2014, and were often not before. With the wrong sign, a change of 1
// would be one of 255.
void settle_sign_of_bytes(const MapHeader& header, PlacedArray& array) {
  constexpr int64_t kImod = 1146047817;
  const float lowest = header.real_at(kLowest);
  const float highest = header.real_at(kHighest);
  const bool states_range = lowest < highest;
  std::optional<bool> is_signed;
  if (header.at(kImodStamp) == kImod) {
    is_signed = (header.at(kImodFlags) & 1) != 0;
  } else if (states_range && (lowest < 0) != (highest > 127)) {
    is_signed = lowest < 0;
  } else if (header.at(kVersion) / 10 == 2014) {
    is_signed = true;
  }
  if (!is_signed.value_or(true)) array.placement.element.type = Type::kU8;
  if (!is_signed) array.why_no_bound = "its header does not say whether its bytes are signed";
}

Anatomy dissect(const File& file) {
  HeaderReader reader(file);
  const MapHeader header = header_of(reader.text(0, kHeaderBytes), file.size());
  const std::optional<Placement> placement = header.placement();
  if (!placement) {
    throw Failure("its header makes no sense: it states {}x{}x{} values of mode {}",
                  header.at(kSections), header.at(kRows), header.at(kColumns), header.at(kMode));
  }
  PlacedArray array{.name = "/data", .placement = *placement, .is_picture = true};
  array.placement.notes = {header.big ? 1U : 0U};  // bytes have no order of their own
  if (header.at(kMode) == 0) settle_sign_of_bytes(header, array);
  if (header.at(kMode) == kNibbleMode) array.why_no_bound = "each byte holds two values of 4 bits";
  return {.arrays = {array}, .derived = {{kLowest, 12}, {kDeviation, 4}}};
}

struct Moments {
  double lowest = HUGE_VAL;
  double highest = -HUGE_VAL;
  double mean = 0;
  double deviation = 0;
};

// Not finite if any value is not.
Moments moments_of(const File& file, const Placement& array) {
  constexpr uint64_t kRunValues = 1 << 15;
  const uint64_t count = product(array.shape);
  const Placement row = Placement::dense(array.element, {count}, array.runs.at(0).offset);
  const auto reader = placed_reader(file, row);
  Buffer buffer;
  std::vector<double> values;
  Moments found;
  double squares = 0;
  for (uint64_t done = 0; done < count; done += values.size()) {
    values.resize(std::min(kRunValues, count - done));
    std::byte* stored = buffer.take(values.size() * row.element.size()).data();
    reader->read({{done}, {values.size()}}, {stored, {row.element.size()}});
    row.element.to_doubles(stored, values);
    // Sums are taken about the mean so far, so that a large one costs no digits.
    const double centre = done == 0 ? values[0] : found.mean;
    double sum = 0;
    for (const double value : values) {
      found.lowest = std::min(found.lowest, value);
      found.highest = std::max(found.highest, value);
      sum += value - centre;
      squares += (value - centre) * (value - centre);
    }
    const double shift = sum / static_cast<double>(done + values.size());
    found.mean = centre + shift;
    squares -= sum * shift;
  }
  found.deviation = std::sqrt(std::max(squares, 0.0) / static_cast<double>(count));
  return found;
}

// A statistic is renewed only if it can have been true of the original. Others mean "not known", or
// are in other units, and stay.
void mend(File& file, const Placement& array, Loss loss) {
  constexpr double kCarelessness = 0.01;  // of programs that sum in float32
  if (array.element.complex) return;
  const bool big = array.notes.at(0) != 0;
  const Moments now = moments_of(file, array);
  if (!std::isfinite(now.mean)) return;
  const double magnitude = std::max(-now.lowest, now.highest);
  const double moved = loss.pointwise ? loss.limit * magnitude / (1 - loss.limit) : loss.limit;
  HeaderReader header(file, big);
  const double lowest = header.real(kLowest, 4);
  const double highest = header.real(kHighest, 4);
  const auto renew = [&](Field field, double value, bool is_known) {
    const double leeway = moved + kCarelessness * (std::abs(value) + now.deviation);
    if (!is_known || !(std::abs(header.real(field, 4) - value) <= leeway)) return;
    write_unsigned(file, field, 4, std::bit_cast<uint32_t>(static_cast<float>(value)), big);
  };
  renew(kLowest, now.lowest, lowest < highest);
  renew(kHighest, now.highest, lowest < highest);
  renew(kMean, now.mean, lowest != highest && header.real(kMean, 4) >= std::min(lowest, highest));
  renew(kDeviation, now.deviation, header.real(kDeviation, 4) > 0);
}

}  // namespace
}  // namespace mrc

const ForeignFormat& mrc_format() {
  static const ForeignFormat format{
      "mrc",           "MRC",        {"mrc", "mrcs", "map", "ccp4", "rec", "st", "ali"},
      mrc::recognises, mrc::dissect, mrc::mend};
  return format;
}

}  // namespace cubelet
