#include "formats/chunk/chunk_encoder.hpp"

#include <cfloat>

#include "api/cubelet.hpp"
#include "base/number.hpp"
#include "formats/chunk/coverage.hpp"
#include "formats/chunk/process_lock.hpp"
#include "formats/chunk/rounding.hpp"
#include "guards/marks.hpp"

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

// The format's fills, and the undeclared ones that the guards find.
std::vector<uint64_t> missing_in(const ChunkFormat& format, const Strided& values) {
  const Dims shape = as_dims(format.lengths);
  const Profile profile =
      take_profile(format.type, shape, {{format.fills}},
                   [&](Profiler& profiler) { profiler.add(Slab::whole(shape), values); });
  std::vector<uint64_t> fills = with_undeclared({format.fills}, profile).fills;
  // In a byte, 255 is more often data.
  if (format.type == Type::kU8) return fills;
  for (const uint64_t bits : limits_of(format.type)) add_fill(fills, bits);
  return fills;
}

// What the values of a brick may have lost. Under a PSNR or a ratio, nothing limits that.
std::optional<Loss> loss_in(ByteSpan brick) {
  const BrickHeader header = read_brick_header(brick);
  if (header.error_mode == ErrorMode::kLossless) return std::nullopt;
  return Loss{header.error_mode == ErrorMode::kAverage ? DBL_MAX : header.bound,
              header.error_mode == ErrorMode::kPointwise};
}

struct OneBrick final : BrickSink {
  bool put(const Dims&, Bytes&& brick) override {
    bytes = std::move(brick);
    return true;
  }
  Bytes bytes;
};

Bytes code(const ChunkFormat& format, const Strided& values, const Coverage& coverage, Bound bound,
           const std::vector<uint64_t>& fills, std::optional<Loss> earlier = {}) {
  std::array<uint8_t, kRank> axes{};
  std::ranges::copy(format.in_codec_order({0, 1, 2, 3}), axes.begin());
  MemoryReader reader(values, size_of(format.type));
  const Fold fold({format.type, format.big_endian}, as_dims(coverage.extent), axes,
                  format.in_codec_order(format.lengths));
  OneBrick brick;
  Codec::on_this_thread().encode(
      {reader, fold, coverage.blank_bits},
      {.bound = bound,
       .speed = format.speed,
       // What one chunk holds once may be a fill value that is declared out of sight.
       .declared = {.fills = fills, .states_extremes = true, .earlier_loss = earlier},
       .bound_only = format.bound_only},
      brick);
  return std::move(brick.bytes);
}

Bytes encode_afresh(const ChunkFormat& format, ByteSpan chunk, const ReadHistory& history,
                    std::optional<Loss> earlier) {
  Bytes values = native_values(format, chunk);
  const Dims shape = as_dims(format.lengths);
  const Strided all = Strided::dense(values.data(), shape, size_of(format.type));
  const bool lossy = format.bound.value > 0;
  std::vector<uint64_t> declared = format.fills;
  const std::vector<uint64_t> exact =
      lossy && !format.bound_only ? missing_in(format, all) : declared;
  const Coverage coverage =
      coverage_of(format, values, exact, !lossy || whole_writers().has(format.lineage));
  const Carried carried = lossy ? history.carried_by(format, values) : Carried{};
  if (!lossy || carried.anything) return code(format, all, coverage, {}, exact);

  if (!coverage.partial && !carried.lattice_points && carried.places.empty())
    whole_writers().add(format.lineage);
  const bool keeps_blanks = !coverage.has_blank_planes || !is_signed_integer(format.type) ||
                            add_fill(declared, coverage.blank_bits);
  if (!coverage.partial && !carried.lattice_points && keeps_blanks &&
      add_as_fills(format.type, values, carried.places, declared)) {
    return code(format, all, coverage, format.bound, declared, earlier);
  }
  if (!earlier) round_new_values(format, carried, values);
  return code(format, all, coverage, {}, exact);
}

}  // namespace

Bytes encode_chunk(const ChunkFormat& format, ByteSpan chunk, const ReadHistory& history,
                   const BrickOrigins& origins) {
  check_argument(chunk.size() == format.size_bytes(), "the chunk does not have the declared size");
  std::optional<Bytes> origin = origins.find(format, chunk);
  std::optional<Loss> earlier;
  if (format.bound.value > 0 && !format.bound_only) {
    earlier = origins.loss_of(chunk);
    if (origin && !earlier) earlier = loss_in(*origin);
  }
  if (origin && format.bound.value <= earlier.value_or(Loss{}).limit) return std::move(*origin);
  Bytes brick = encode_afresh(format, chunk, history, earlier);
  return origin && origin->size() <= brick.size() ? std::move(*origin) : brick;
}

}  // namespace cubelet
