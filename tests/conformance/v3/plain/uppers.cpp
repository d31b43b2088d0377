// "A run" and "The wavelet".
#include <algorithm>

#include "conformance/v3/plain/turbo.hpp"

namespace plain::v3 {
namespace {

using Codes = std::array<std::array<uint64_t, 32>, 32>;  // by cell
constexpr Point kCube{32, 32, 32};

Codes read_raw_run(Reader& in) {
  Codes code{};
  for (int i = 0; i < 32; i += 2) {
    for (auto& cell : code) cell[i] = in.bits(16), cell[i + 1] = in.bits(16);
  }
  return code;
}

Codes read_run(Reader& record, uint64_t entry, Features& used) {
  if (entry == 0xffff) {
    used.insert("raw run");
    return read_raw_run(record);
  }
  const uint64_t size = entry & 511;
  const uint64_t head_width = entry >> 13;
  require(head_width <= 4, "heads are too wide");
  Reader in(record.take(4 * size));
  std::array<uint64_t, 32> head{}, groups{};
  head.fill(entry >> 9 & 15);
  for (uint64_t b = 0; b < head_width; ++b) {
    for (uint64_t& own : head) own += in.bits(1) << b;
  }
  for (int c = 0; c < 32; ++c) {
    require(head[c] <= 15, "a head is too large");
    groups[c] = head[c] == 1 ? in.u8() : (head[c] == 0 ? 0 : 255);
    used.insert(head[c] == 0
                    ? "empty cell"
                    : (head[c] == 1 ? "sparse cell" : (head[c] > 10 ? "deep cell" : "dense cell")));
  }
  in.skip_padding(32);
  Codes code{};
  const auto k = [&](int c) { return std::max<uint64_t>(head[c], 2) - 2; };
  for (int c = 0; c < 32; ++c) {
    for (uint64_t b = 0; b < k(c); ++b) {
      for (uint64_t& own : code[c]) own += in.bits(1) << b;
    }
  }
  require(size - in.position() / 32 <= 128, "a unary part is too long");
  for (int c = 0; c < 32; ++c) {
    for (int g = 0; g < 8; ++g) {
      const uint64_t start = in.position();
      for (int i = 4 * g; (groups[c] >> g & 1) != 0 && i < 4 * g + 4; ++i) {
        while (!in.flag()) code[c][i] += uint64_t{1} << k(c);
        require(code[c][i] < 1 << 16 && in.position() - start <= 32, "a code is too large");
      }
    }
  }
  in.skip_padding(32);
  in.finish();
  return code;
}

Point lengths_at(const Point& shape, bool flat, int level) {
  Point lengths = coarse(shape, 1 << level);
  if (flat) lengths[0] = shape[0];
  return lengths;
}

bool is_read(int z, const Point& shape, bool flat) {
  bool found = flat && z < shape[0];
  for (int level = 0; level < 3 && !flat; ++level) {
    const int n = lengths_at(shape, flat, level)[0];
    const int half = 16 >> level;
    found |= z < (n + 1) / 2 || (z >= half && z < half + n / 2);
  }
  return found;
}

// Where the codes of a plane go, strip by strip.
std::vector<Point> places_of(int z, const Point& shape, bool flat) {
  std::vector<Point> places;
  for (const auto& [strip, y, column] : points_of({4, 32, 8})) {
    const Point p{z, y, 8 * strip + column};
    const int farthest = std::max({flat ? 0 : z, y, p[2]});
    const int level = farthest < 8 ? 2 : (farthest < 16 ? 1 : 0);
    const int half = 16 >> level;
    const Point n = lengths_at(shape, flat, level);
    const auto has = [&](int a) {
      return p[a] < half ? p[a] < (n[a] + 1) / 2 : p[a] - half < n[a] / 2;
    };
    const bool is_kept =
        (flat || has(0)) && has(1) && (has(2) || (level == 2 && n[2] > 1 && p[2] < 4));
    if (is_kept || (shape[1] == 32 && shape[2] == 32)) places.push_back(p);
  }
  return places;
}

void unlift(int16_t* line, ptrdiff_t pitch, int half, int n, bool curved) {
  std::vector<int16_t> e, o;
  for (int i = 0; i < (n + 1) / 2; ++i) e.push_back(line[i * pitch]);
  for (int i = 0; i < n / 2; ++i) o.push_back(line[(half + i) * pitch]);
  const auto at = [](const std::vector<int16_t>& part, int i) {
    return part.empty() ? 0 : part[std::clamp(i, 0, static_cast<int>(part.size()) - 1)];
  };
  const auto wrap = [](int sum) { return static_cast<int16_t>(sum); };
  for (int i = 0; i < (n + 1) / 2; ++i)
    e[i] = wrap(e[i] - (wrap(at(o, i - 1) + at(o, i) + 2) >> 2));
  for (int i = 0; i < n / 2; ++i) {
    const int near = wrap(-e[i] - at(e, i + 1));
    const int bend = curved ? wrap(near + 5 + at(e, i - 1) + at(e, i + 2)) : 0;
    o[i] = wrap(o[i] - (wrap(near + (bend >> 3)) >> 1));
  }
  for (int i = 0; i < n; ++i) line[i * pitch] = i % 2 == 0 ? e[i / 2] : o[i / 2];
}

}  // namespace

std::vector<int16_t> read_uppers(Reader& in, const Point& shape, bool flat, bool curved,
                                 Features& used) {
  const uint64_t busy = in.bits(32);
  std::vector<std::pair<int, uint64_t>> entries;
  for (int z = 0; z < 32; ++z) {
    if ((busy >> z & 1) == 0) continue;
    require(is_read(z, shape, flat), "a plane that is never read has a run");
    entries.emplace_back(z, in.bits(16));
  }
  in.skip_padding(32);
  std::vector<int16_t> cube(count_of(kCube));
  for (const auto& [z, entry] : entries) {
    const Codes code = read_run(in, entry, used);
    const std::vector<Point> places = places_of(z, shape, flat);
    for (size_t r = 0; r < places.size(); ++r) {
      const size_t cell = r / 32 % 8 * 4 + r / 256;
      cube[index_of(places[r], kCube)] = static_cast<int16_t>(unzigzag(code[cell][r % 32]));
    }
  }
  for (int level = 2; level >= 0; --level) {
    for (const int axis : {0, 2, 1}) {
      if (axis == 0 && flat) continue;
      Point starts{flat ? shape[0] : 32 >> level, 32 >> level, 32 >> level};
      starts[axis] = 1;
      Point next{};
      next[axis] = 1;
      for (const Point& p : points_of(starts))
        unlift(&cube[index_of(p, kCube)], index_of(next, kCube), 16 >> level,
               lengths_at(shape, flat, level)[axis], curved || level > 0);
    }
  }
  return cube;
}

}  // namespace plain::v3
