// The body, "A record", "Masks", "Low bits and the list", and "From numbers to values".
#include "conformance/v3/plain/turbo.hpp"

#include <cmath>

namespace plain::v3 {
namespace {

struct PlaneScale {
  uint64_t unit, lowest, highest;
};

using Mask = std::array<std::array<uint64_t, 32>, 32>;  // by z and x

uint64_t key_of(Type type, uint64_t value) {
  const uint64_t sign = sign_bit(type);
  if (type.kind == 'f' && (value & sign) != 0) return low_bits(type, ~value);
  return type.kind == 'u' ? value : value ^ sign;
}

uint64_t value_of_key(Type type, uint64_t key) {
  const uint64_t sign = sign_bit(type);
  if (type.kind == 'f' && (key & sign) == 0) return low_bits(type, ~key);
  return type.kind == 'u' ? key : key ^ sign;
}

Mask read_mask(Reader& in, int depth, Features& used) {
  const uint64_t planes = in.bits(32);
  const uint64_t from_left = in.bits(32);
  require(planes >> depth == 0, "a mask has a plane too many");
  std::array<uint64_t, 32> changes{};
  for (int z = 0; z < depth; ++z) {
    if ((planes >> z & 1) != 0)
      require((changes[z] = in.bits(32)) != 0, "a busy plane has no change");
  }
  Mask mask{};
  for (int z = 0; z < depth; ++z) {
    const bool left = (from_left >> z & 1) != 0;
    if (changes[z] != 0 && z > 0)
      used.insert(left ? "mask from the left" : "mask from the plane before");
    for (int x = 0; x < 32; ++x) {
      const uint64_t guess = left ? (x > 0 ? mask[z][x - 1] : 0) : (z > 0 ? mask[z - 1][x] : 0);
      mask[z][x] = guess ^ ((changes[z] >> x & 1) != 0 ? in.bits(32) : 0);
    }
  }
  return mask;
}

struct TurboReader {
  const Description& brick;
  Features& used;
  Type type = brick.type;
  int w = type.bits == 64 ? 64 : 32;
  bool linear = type.kind == 'f' && brick.error_mode % 2 == 1;
  bool flat = false, by_plane = false;
  bool exact = false;  // these two are of the block in hand
  int fineness = 0;

  [[nodiscard]] uint64_t wrapped(uint64_t n) const { return w == 64 ? n : n & 0xffffffff; }
  uint64_t item(Reader& in) const { return low_bits(type, in.bits(w)); }

  PlaneScale read_scale(Reader& in) const {
    const PlaneScale scale{in.bits(64), in.bits(64), in.bits(64)};
    for (const uint64_t end : {scale.lowest, scale.highest})
      require(low_bits(type, end) == end && std::isfinite(number_of(type, end)),
              "an end of a range is no value");
    require(key_of(type, scale.lowest) <= key_of(type, scale.highest), "a range is out of order");
    const auto unit = std::bit_cast<double>(scale.unit);
    const double most = w == 64 ? 0x1p1020 : 0x1p124;
    require(linear ? unit >= 1 / most && unit <= most
                   : scale.unit % 2 == 1 && low_bits(type, scale.unit) == scale.unit,
            "a unit is out of range");
    return scale;
  }

  template <class Real, class Word>
  [[nodiscard]] uint64_t linear_value(const PlaneScale& scale, uint64_t number) const {
    const Real r = w == 64 ? 0x1.8p52 : 0x1.8p23;
    const auto step = static_cast<Real>(
        fineness == 0 ? std::bit_cast<double>(scale.unit >> 52 << 52)
                      : std::bit_cast<double>(scale.unit) * (1 - std::ldexp(1, -fineness)));
    const Real lowest = static_cast<Real>(number_of(type, scale.lowest)) + 0;
    const Real highest = static_cast<Real>(number_of(type, scale.highest)) + 0;
    if (by_plane) number += std::bit_cast<Word>(lowest * (1 / step) + r);
    return float_bits(
        type, clamp((std::bit_cast<Real>(static_cast<Word>(number)) - r) * step, lowest, highest));
  }

  [[nodiscard]] uint64_t value(const PlaneScale& scale, uint64_t number, bool negative) const {
    if (linear && !exact)
      return w == 64 ? linear_value<double, uint64_t>(scale, number)
                     : linear_value<float, uint32_t>(scale, number);
    const uint64_t step = exact ? uint64_t{1} << fineness : scale.unit;
    const uint64_t half = exact ? 0 : step / 2;
    uint64_t first = type.kind == 'i' ? sign_bit(type) % step : 0;
    if (first > half) first -= step;
    if (by_plane && !exact) number += wrapped(key_of(type, scale.lowest) + half - first) / step;
    uint64_t key = wrapped(number * step + first);
    if (type.kind == 'f')
      key = key_of(type, (key & (sign_bit(type) - 1)) | (negative ? sign_bit(type) : 0));
    return value_of_key(type, clamp(key, key_of(type, scale.lowest), key_of(type, scale.highest)));
  }

  [[nodiscard]] uint64_t beside(uint64_t common) const {
    if (type.kind != 'f' || common != 0) return low_bits(type, common + 1);
    return uint64_t{1} << (type.bits == 64 ? 52 : (type.bits == 32 ? 23 : 10));
  }

  static Values read_low_bits(Reader& in, const Point& shape, const Mask& marks, int shift) {
    Values low(count_of(shape));
    for (int z = 0; z < shape[0]; ++z) {
      std::vector<int> rows;
      for (int y = 0; y < shape[1]; ++y) {
        if (std::any_of(marks[z].begin(), marks[z].begin() + shape[2],
                        [&](uint64_t column) { return (column >> y & 1) == 0; }))
          rows.push_back(y);
      }
      std::vector<Bytes> streams(shape[2]);
      for (size_t bit = 0; bit < rows.size() * shift; bit += 32) {
        for (Bytes& stream : streams) std::ranges::copy(in.take(4), std::back_inserter(stream));
      }
      for (int x = 0; x < shape[2]; ++x) {
        Reader stream(streams[x]);
        for (const int y : rows) low[index_of({z, y, x}, shape)] = stream.bits(shift);
      }
    }
    return low;
  }

  // `scales` are those of the block's planes, or the brick's one.
  Values read_record(Reader& in, const Point& shape, const PlaneScale* scales) {
    Values values(count_of(shape));
    const uint64_t head = in.bits(32);
    if (head == 1 || head == 2) {
      used.insert(head == 1 ? "constant" : "stored");
      if (head == 1) std::ranges::fill(values, item(in));
      for (size_t i = 0; head == 2 && i < values.size(); ++i) values[i] = in.bits(type.bits);
      in.skip_padding(32);
      return values;
    }
    const auto flag = [&](int bit, const char* name) {
      if ((head >> bit & 1) != 0) used.insert(name);
      return (head >> bit & 1) != 0;
    };
    exact = flag(2, linear ? "exact block among linear ones" : "exact block");
    const bool curved = flag(3, "curved");
    const bool has_marks = flag(4, "marks");
    const bool has_second = flag(5, "second mask");
    const bool avoids = flag(6, "avoids");
    fineness = static_cast<int>(head >> 8 & 255);
    const auto shift = static_cast<int>(head >> 16);
    require((head & 0x83) == 0 && (exact || brick.error_mode != 0) && shift <= w - 15 &&
                fineness <= (exact ? type.bits - 2 : (linear ? 15 : 0)),
            "a record's head is out of range");
    used.insert({shift > 32 ? "long low bits" : (shift > 0 ? "low bits" : "no low bits"),
                 std::string(fineness > 0 ? "fine " : "whole ") + (exact ? "exact step" : "step")});
    const uint64_t base = in.bits(w);
    const uint64_t common = has_marks || avoids ? item(in) : 0;
    const std::vector<int16_t> upper = read_uppers(in, shape, flat, curved, used);
    const Mask marks = has_marks ? read_mask(in, shape[0], used) : Mask{};
    const Mask second = has_second ? read_mask(in, shape[0], used) : Mask{};
    const Values low = read_low_bits(in, shape, marks, shift);
    for (const auto& [z, x, y] : points_of({shape[0], shape[2], shape[1]})) {
      const int i = index_of({z, y, x}, shape);
      const bool is_second = (second[z][x] >> y & 1) != 0;
      if ((marks[z][x] >> y & 1) != 0) {
        if (is_second) used.insert("list");
        values[i] = is_second ? item(in) : common;
        continue;
      }
      const auto biased =
          static_cast<uint64_t>(int64_t{upper[index_of({z, y, x}, {32, 32, 32})]} + (1 << 14));
      values[i] =
          value(scales[by_plane ? z : 0], wrapped(base + (biased << shift) + low[i]), is_second);
      if (avoids && values[i] == common) values[i] = beside(common);
    }
    return values;
  }

  Values read(Reader& in) {
    in.skip_padding(32);
    flat = in.flag();
    by_plane = in.flag();
    require(in.bits(30) == 0 && (!by_plane || brick.error_mode % 2 == 1), "a flag is unknown");
    if (flat) used.insert("flat");
    if (by_plane) used.insert(type.kind == 'f' ? "floats by plane" : "integers by plane");
    std::vector<PlaneScale> scales;
    for (int i = 0; i < (by_plane ? brick.frame_count * brick.shape[0] : 1); ++i)
      scales.push_back(read_scale(in));
    const std::vector<Point> places = points_of(coarse(brick.shape, 32));
    std::vector<uint64_t> ends{0};
    for (size_t i = 0; i < places.size() * brick.frame_count; ++i) ends.push_back(in.bits(32));
    Values values(static_cast<size_t>(count_of(brick.shape)) * brick.frame_count);
    for (size_t i = 0; i + 1 < ends.size(); ++i) {
      require(ends[i] < ends[i + 1], "a record is empty");
      Reader record(in.take(4 * (ends[i + 1] - ends[i])));
      const size_t frame = i / places.size();
      const Point& place = places[i % places.size()];
      const Values block =
          read_record(record, cube_shape(brick.shape, place, 32),
                      &scales[by_plane ? frame * brick.shape[0] + size_t{32} * place[0] : 0]);
      record.finish();
      put_cube(block, place, 32, brick.shape, &values[frame * count_of(brick.shape)]);
    }
    return values;
  }
};

}  // namespace

Values read_turbo(Reader& in, const Description& brick, Features& used) {
  return TurboReader{brick, used}.read(in);
}

}  // namespace plain::v3
