// The table of parts, "The map", "The palette", "Taps" and "Rotations".
#include "conformance/v2/plain/body.hpp"

namespace plain::v2 {
namespace {

using Parts = std::array<Reader, 32>;

Parts split_parts(Reader& in, const Description& brick, Features& used) {
  const uint64_t present = in.varint();
  require(present >> 32 == 0, "a part is unknown");
  std::array<uint64_t, 32> tags{};
  for (int p = 0; p < 32; ++p) {
    if ((present >> p & 1) == 0) continue;
    tags[p] = in.varint();
    require(tags[p] >= 2 && (tags[p] % 2 == 0 || (p >= 3 && p <= 16)), "a tag is impossible");
  }
  Parts parts;
  for (int p = 0; p < 32; ++p) {
    Bytes bytes = in.take(tags[p] / 2);
    if (tags[p] % 2 == 1) {
      used.insert("zstd stream");
      Reader header(bytes);
      require(header.bits(32) == 0xfd2fb528 && header.bits(6) == 0x20 && header.bits(2) < 3,
              "a stream's zstd header is of another kind");
      bytes = inflate(bytes, static_cast<uint64_t>(count_of(brick.shape)) * brick.frame_count);
      require(!bytes.empty(), "a stream's zstd frame is empty");
      if (bytes.size() > 16384) used.insert("long zstd stream");
    }
    parts[p] = Reader(std::move(bytes));
  }
  return parts;
}

Values read_palette(Reader& in, Type type) {
  Values keys(in.bits(15) + 1);
  keys[0] = in.bits(type.bits);
  Rice rice;
  uint64_t gap = 0;
  for (size_t i = 1; i < keys.size(); ++i) {
    gap += rice.next_signed(in);
    keys[i] = low_bits(type, keys[i - 1] + gap);
  }
  return keys;
}

std::vector<Reflection> read_rotation(Reader& in, int n) {
  std::vector<Reflection> reflections;
  for (int first = 0; first <= n - 2; ++first) {
    const uint64_t e = in.bits(4);
    if (e == 0) continue;
    const int one = 1 << (e - 1);
    Reflection& reflection = reflections.emplace_back();
    reflection.first = first;
    reflection.v[first] = one;
    Rice rice(one / 4);
    for (int j = first + 1; j < n; ++j) {
      reflection.v[j] = static_cast<double>(rice.next_signed(in));
      require(std::abs(reflection.v[j]) <= one, "a reflection is out of range");
    }
  }
  return reflections;
}

void read_model(Parts& parts, int model, Body& body) {
  if (Reader& in = parts[18 + model]; !in.ended()) {
    for (Taps& taps : body.models[model].taps) taps = in.flag() ? read_taps(in) : Taps();
    in.finish();
  }
  if (body.scales.empty() || (model == 1 && body.frame_count == 1)) return;
  for (int slot = 0; slot < 6; ++slot) {
    const int length = body.shape[slot / 2];
    const int n = slot % 2 == 1 ? length % 32 : (length >= 32 ? 32 : 0);
    Reader& in = parts[20 + 6 * model + slot];
    if (n == 0 || in.ended()) continue;
    body.models[model].slots[slot] = read_rotation(in, n);
    in.finish();
  }
}

}  // namespace

void read_map(Reader& in, Body& body, Features& used) {
  body.wide = in.flag();
  if (!in.flag()) return;
  require(body.error_mode != 0, "a lossless brick has a lossy map");
  Scale scale{body.type, body.pointwise(), body.wide};
  scale.anchored = in.flag();
  const bool by_plane = in.flag();
  if (scale.pointwise) scale.log_base = static_cast<int>(in.bits(12)) - 2048;
  for (int plane = 0; plane < body.frame_count * body.shape[0]; ++plane) {
    if (plane == 0 || by_plane) {
      scale.unit = std::bit_cast<double>(in.bits(24) << 40);
      scale.lowest = in.bits(body.type.bits);
      scale.highest = in.bits(body.type.bits);
      require(is_sound(scale), "a scale is impossible");
    }
    body.scales.push_back(scale);
  }
  if (by_plane) used.insert(body.frame_count > 1 ? "plane scales in frames" : "plane scales");
  if (scale.anchored) used.insert(body.type.kind == 'f' ? "anchored floats" : "anchored integers");
  if (scale.pointwise)
    used.insert(body.type.kind == 'f' ? "pointwise floats" : "pointwise integers");
}

Taps read_taps(Reader& in) {
  Taps taps(in.bits(5));
  const auto precision = static_cast<int>(in.bits(5));
  require(precision <= 20, "the taps are too precise");
  Rice rice((1 << precision) / 2);
  for (double& tap : taps) {
    tap = std::ldexp(static_cast<double>(rice.next_signed(in)), -precision);
    require(std::abs(tap) < 16, "a tap is too large");
  }
  return taps;
}

Body read_parts(Reader& in, const Description& brick, Features& used) {
  Parts parts = split_parts(in, brick, used);
  Body body;
  static_cast<Description&>(body) = brick;
  read_map(parts[0], body, used);
  if (!parts[17].ended()) body.palette = read_palette(parts[17], body.type);
  read_directory(parts[1], body, used);
  for (const int p : {0, 1, 17}) parts[p].finish();
  for (int model = 0; model < 2; ++model) read_model(parts, model, body);
  body.raw = parts[2];
  std::copy_n(&parts[3], body.symbols.size(), body.symbols.begin());
  body.escapes = parts[10];
  std::copy_n(&parts[11], body.gaps.size(), body.gaps.begin());
  return body;
}

}  // namespace plain::v2
