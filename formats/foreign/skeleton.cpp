#include "formats/foreign/skeleton.hpp"

#include <xxhash.h>

#include "formats/anatomy/header_reader.hpp"
#include "formats/io/failure.hpp"

namespace cubelet {
namespace {

bool is_same_extent(Extent one, Extent two) {
  return one.offset == two.offset && one.size == two.size;
}

bool lie_alike(const Placement& one, const Placement& two, bool may_have_moved) {
  const auto form = [](const Placement& of) {
    return std::tie(of.element.type, of.element.big_endian, of.element.complex, of.shape, of.cell,
                    of.coding, of.runs);
  };
  return form(one) == form(two) &&
         (may_have_moved ||
          (one.notes == two.notes &&
           std::ranges::equal(one.packed_cells, two.packed_cells, is_same_extent)));
}

// Of the bytes and words, in order.
std::pair<uint64_t, uint64_t> exact_digest(const Skeleton& skeleton) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(),
                                                                       XXH3_freeState);
  if (!state) throw std::bad_alloc();
  XXH3_128bits_reset(state.get());
  skeleton.for_each_piece([&](uint64_t, ByteSpan bytes) {
    XXH3_128bits_update(state.get(), bytes.data(), bytes.size());
  });
  skeleton.for_each_odd_word([&](uint64_t offset, uint32_t word) {
    const uint64_t pair[] = {offset, word};
    XXH3_128bits_update(state.get(), pair, sizeof pair);
  });
  const XXH128_hash_t hash = XXH3_128bits_digest(state.get());
  return {hash.high64, hash.low64};
}

// Of each byte and its place, but for those that are derived. Zeros count for nothing, since they
// fill the room that packed cells have left.
uint64_t lasting_digest(const Skeleton& skeleton, bool may_have_moved) {
  std::vector<Extent> derived = skeleton.anatomy.derived;
  std::ranges::sort(derived, {}, &Extent::offset);
  auto next = derived.begin();
  uint64_t digest = skeleton.anatomy.directory_digest;
  skeleton.for_each_piece([&](uint64_t offset, ByteSpan bytes) {
    for (size_t i = 0; i < bytes.size(); ++i) {
      while (next != derived.end() && next->offset + next->size <= offset + i) ++next;
      if (bytes[i] == std::byte{} || (next != derived.end() && next->offset <= offset + i))
        continue;
      const uint64_t place = may_have_moved ? (offset + i) % kMoveUnitBytes : offset + i;
      const uint64_t key = place << 8 | static_cast<uint64_t>(bytes[i]);
      digest = XXH3_64bits_withSeed(&key, sizeof key, digest);
    }
  });
  return digest;
}

}  // namespace

FileSkeleton::FileSkeleton(const File& file, const ForeignFormat& format) : file_(file) {
  format_name = format.name;
  file_bytes = file.size();
  try {
    anatomy = format.dissect(file);
    anatomy.require_within(file_bytes);
  } catch (const Error& error) {
    throw Failure("cannot be read as {}: {}", format.title, error.what());
  }
}

void FileSkeleton::for_each_piece(const VisitBytes& visit) const {
  constexpr uint64_t kPieceBytes = 1 << 20;
  HeaderReader reader(file_);
  for_each_gap(anatomy.placements(), file_bytes, [&](Extent gap) {
    for (uint64_t done = 0; done < gap.size; done += kPieceBytes) {
      visit(gap.offset + done,
            reader.bytes(gap.offset + done, std::min(kPieceBytes, gap.size - done)));
    }
  });
}

void FileSkeleton::for_each_odd_word(const VisitWord& visit) const {
  for (const Placement* array : anatomy.placements())
    cubelet::for_each_odd_word(file_, *array, visit);
}

std::optional<std::string> skeleton_difference(const Skeleton& original, const Skeleton& other,
                                               bool is_restored) {
  const std::vector<const Placement*> arrays = original.anatomy.placements();
  const bool may_have_moved = is_restored && std::ranges::any_of(arrays, &Placement::is_packed);
  const auto alike = [&](const Placement* one, const Placement* two) {
    return lie_alike(*one, *two, may_have_moved);
  };
  if (original.format_name != other.format_name) return "it stands for a file of another format";
  if (!std::ranges::equal(arrays, other.anatomy.placements(), alike)) {
    return "its arrays differ from the original's in number, shape, type or place";
  }
  const bool is_same = (may_have_moved || original.file_bytes == other.file_bytes) &&
                       (is_restored ? lasting_digest(original, may_have_moved) ==
                                          lasting_digest(other, may_have_moved)
                                    : exact_digest(original) == exact_digest(other));
  if (is_same) return std::nullopt;
  return "its headers, or other bytes that hold no value, differ from the original's";
}

}  // namespace cubelet
