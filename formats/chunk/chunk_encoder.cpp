#include "formats/chunk/chunk_encoder.hpp"

#include "api/cubelet.hpp"
#include "base/number.hpp"
#include "formats/chunk/coverage.hpp"
#include "formats/chunk/lattice.hpp"
#include "formats/chunk/process_lock.hpp"

namespace cubelet {
namespace {

using Carried = ReadHistory::Carried;

// The lineages whose chunks this process has seen written at once. Their thin ones are edges.
class WholeWriters {
 public:
  [[nodiscard]] bool has(uint32_t lineage) const {
    const auto lock = process_lock();
    return lineages_.contains(lineage);
  }
  void add(uint32_t lineage) {
    constexpr size_t kMostKept = size_t{1} << 16;
    const auto lock = process_lock();
    if (lineages_.size() >= kMostKept) lineages_.clear();
    lineages_.insert(lineage);
  }

 private:
  std::set<uint32_t> lineages_;
};

// Never destroyed, since libhdf5 still writes chunks while the process ends.
WholeWriters& whole_writers() {
  static WholeWriters& only = *new WholeWriters;
  return only;
}

// False if there is no room for it.
bool add_fill(std::vector<uint64_t>& fills, uint64_t bits) {
  if (std::ranges::count(fills, bits) > 0) return true;
  if (fills.size() >= kMaxFills) return false;
  fills.push_back(bits);
  return true;
}

// nccopy and xarray's Zarr 3 arrays hide a variable's _FillValue. In packed data it is one of
// these, and too near the other values to pass for a sentinel. In bytes, 255 is more often data.
void add_usual_codes(Type type, std::vector<uint64_t>& fills) {
  const uint64_t sign = uint64_t{1} << (8 * size_of(type) - 1);
  if (is_signed_integer(type)) {
    add_fill(fills, sign);
    add_fill(fills, sign + 1);
  } else if (!is_float(type) && size_of(type) > 1) {
    add_fill(fills, sign | (sign - 1));
  }
}

// A few values are equal to old ones by chance. They stay exact as fill values do, if they fit.
bool add_as_fills(Type type, ByteSpan values, const std::vector<bool>& places,
                  std::vector<uint64_t>& fills) {
  return with_storage(type, [&]<class S>(S) {
    for (size_t i = 0; i < places.size(); ++i) {
      if (places[i] && !add_fill(fills, words_of<S>(values)[i])) return false;
    }
    return true;
  });
}

void round_new_values(Type type, const Lattice& lattice, const Carried& carried, Bytes& values) {
  with_storage(type, [&]<class S>(S) {
    using Bits = typename S::Bits;
    auto* words = reinterpret_cast<Bits*>(values.data());
    for (size_t i = 0; i < values.size() / sizeof(Bits); ++i) {
      if (!carried.places.empty() && carried.places[i]) continue;
      words[i] = static_cast<Bits>(lattice.round(words[i]));
    }
  });
}

struct OneBrick final : BrickSink {
  bool put(const Dims&, Bytes&& brick) override {
    bytes = std::move(brick);
    return true;
  }
  Bytes bytes;
};

Bytes code(const ChunkFormat& format, const Strided& values, const Coverage& coverage, Bound bound,
           const std::vector<uint64_t>& fills) {
  std::array<uint8_t, kRank> axes{};
  std::ranges::copy(format.in_codec_order({0, 1, 2, 3}), axes.begin());
  MemoryReader reader(values, size_of(format.type));
  const Fold fold({format.type, format.big_endian}, as_dims(coverage.extent), axes,
                  format.in_codec_order(format.lengths));
  OneBrick brick;
  Codec::on_this_thread().encode({reader, fold, coverage.blank_bits},
                                 {.bound = bound,
                                  .speed = format.speed,
                                  .declared = {.fills = fills},
                                  .bound_only = format.bound_only},
                                 brick);
  return std::move(brick.bytes);
}

}  // namespace

Bytes encode_chunk(const ChunkFormat& format, ByteSpan chunk, const ReadHistory& history) {
  check_argument(chunk.size() == format.size_bytes(), "the chunk does not have the declared size");
  Bytes values = native_values(format, chunk);
  const Dims shape = as_dims(format.lengths);
  const Strided all = Strided::dense(values.data(), shape, size_of(format.type));
  const bool lossy = format.bound.value > 0;
  std::vector<uint64_t> declared = format.fills;
  MissingValues exact{
      declared};  // with the sentinels, which the codec finds again if it loses anything
  if (lossy) {
    add_usual_codes(format.type, declared);
    exact.fills = declared;
    const Profile profile = take_profile(format.type, shape, {exact}, [&](Profiler& profiler) {
      profiler.add(Slab::whole(shape), all);
    });
    exact.add_sentinels(profile.sentinels, profile.range.value_or(ValueRange{}));
  }
  const Coverage coverage =
      coverage_of(format, values, exact.fills, !lossy || whole_writers().has(format.lineage));
  const Carried carried = lossy ? history.carried_by(format, values) : Carried{};
  if (!lossy || carried.anything) return code(format, all, coverage, {}, exact.fills);

  if (!coverage.partial && !carried.lattice_points && carried.places.empty())
    whole_writers().add(format.lineage);
  const bool keeps_blanks = !coverage.has_blank_planes || !is_signed_integer(format.type) ||
                            add_fill(declared, coverage.blank_bits);
  if (!coverage.partial && !carried.lattice_points && keeps_blanks &&
      add_as_fills(format.type, values, carried.places, declared)) {
    return code(format, all, coverage, format.bound, declared);
  }
  round_new_values(format.type, Lattice(format.type, format.bound, exact.fills), carried, values);
  return code(format, all, coverage, {}, exact.fills);
}

}  // namespace cubelet
