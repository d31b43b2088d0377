#include "formats/chunk/chunk_encoder.hpp"

#include "core/number.hpp"
#include "formats/chunk/coverage.hpp"
#include "formats/chunk/lattice.hpp"
#include "formats/chunk/process_lock.hpp"
#include "pipeline/profile.hpp"
#include "pipeline/volume_encoder.hpp"

namespace cubelet::formats {
namespace {

using Carried = ReadHistory::Carried;

Dims as_dims(const Index& index) { return {index.begin(), index.end()}; }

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

// Naming no driver keeps CUDA out of the plugin.
pipeline::GpuDriver no_gpu() {
  return {[] { return 0; }, [](const void*) { return std::optional<int>(); }, nullptr};
}

Bytes code(const ChunkFormat& format, const Strided& values, const Coverage& coverage,
           const Settings& settings) {
  BrickLayout bricks{format.type, format.in_codec_order(coverage.extent),
                     format.in_codec_order(format.lengths)};
  bricks.pad_bits = coverage.blank_bits;
  bricks.big_endian = format.big_endian;
  bricks.frame_run = values.pitch_bytes[format.frame_axis()] / size_of(format.type);
  const pipeline::Layout layout = pipeline::checked_layout(bricks);
  Index pitches{};
  std::ranges::copy(values.pitch_bytes, pitches.begin());
  const Strided by_frame{values.data, as_dims(format.in_codec_order(pitches))};

  EncodeIo io;
  io.read = [&](const Box& box, std::byte* dense) {
    const Slab part{as_dims(box.start), as_dims(box.count)};
    copy_values(Strided::dense(dense, part.count, size_of(format.type)),
                by_frame.at(part, Dims(kRank)), part.count, size_of(format.type),
                /*swap_bytes=*/false);
  };
  pipeline::Context context("cpu", 1, 0, no_gpu());
  pipeline::Job job(context, 0, nullptr);
  pipeline::Source source(job, layout, io);
  Bytes brick;
  pipeline::encode_volume(job, source, settings, 0,
                          [&](const Box&, Bytes&& bytes) { brick = std::move(bytes); });
  return brick;
}

}  // namespace

Bytes encode_chunk(const ChunkFormat& format, ByteSpan chunk, const ReadHistory& history) {
  check_argument(chunk.size() == format.size_bytes(), "the chunk does not have the declared size");
  Bytes values = native_values(format, chunk);
  const Dims shape = as_dims(format.lengths);
  const Strided all = Strided::dense(values.data(), shape, size_of(format.type));
  Settings exact;
  exact.fills = format.fills;
  const bool lossy = format.bound.value > 0;
  if (lossy) {
    add_usual_codes(format.type, exact.fills);
    pipeline::add_sentinels(format.type, shape, all, exact);
  }
  const Coverage coverage =
      coverage_of(format, values, exact.fills, !lossy || whole_writers().has(format.lineage));
  const Carried carried = lossy ? history.carried_by(format, values) : Carried{};
  if (!lossy || carried.anything) return code(format, all, coverage, exact);

  if (!coverage.partial && !carried.lattice_points && carried.places.empty())
    whole_writers().add(format.lineage);
  Settings tight = exact;
  tight.bound = format.bound;
  const bool keeps_blanks = !coverage.has_blank_planes || !is_signed_integer(format.type) ||
                            add_fill(tight.fills, coverage.blank_bits);
  if (!coverage.partial && !carried.lattice_points && keeps_blanks &&
      add_as_fills(format.type, values, carried.places, tight.fills)) {
    return code(format, all, coverage, tight);
  }
  round_new_values(format.type, Lattice(format.type, format.bound, exact.fills), carried, values);
  return code(format, all, coverage, exact);
}

}  // namespace cubelet::formats
