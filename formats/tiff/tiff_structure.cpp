#include "formats/tiff/tiff_structure.hpp"

#include <xxhash.h>

#include "formats/anatomy/anatomy.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::tiff {
namespace {

constexpr uint64_t kMoveBytes = 1 << 20;

bool is_known_pointer(uint64_t tag) {
  return tag == kStripOffsets || tag == kTileOffsets || tag == kSubDirectories;
}

bool is_known_not_to_point(const TagField& field) {
  // Free space, a fax's global parameters, and the tables of the old JPEG.
  constexpr uint64_t kPointing[] = {288, 400, 513, 519, 520, 521};
  // Copyright, GeoTIFF, IPTC, Photoshop, ICC, GDAL and ImageJ.
  constexpr uint64_t kPlainPrivate[] = {33432, 33550, 33723, 33922, 34264, 34377, 34675,
                                        34735, 34736, 34737, 42112, 42113, 50838, 50839};
  constexpr uint64_t kFirstPrivate = 32768;
  const bool holds_data =
      (field.type >= 1 && field.type <= 12) || field.type == 16 || field.type == 17;
  return holds_data &&
         (field.tag < kFirstPrivate ? std::ranges::count(kPointing, field.tag) == 0
                                    : std::ranges::count(kPlainPrivate, field.tag) > 0);
}

bool holds_zeros(HeaderReader& file, Extent part) {
  for (uint64_t done = 0; done < part.size; done += kMoveBytes) {
    const std::string_view bytes =
        file.text(part.offset + done, std::min(kMoveBytes, part.size - done));
    if (bytes.find_first_not_of('\0') != bytes.npos) return false;
  }
  return true;
}

}  // namespace

TiffStructure::TiffStructure(const TagReader& file)
    : big_endian_(file.big_endian),
      extents_{{0, 2 * file.word_bytes()}},
      pointers_{{file.word_bytes(), 1, file.word_bytes()}},
      unhashed_bytes_(16 * file.file_bytes()) {}

void TiffStructure::add_extent(Extent extent) {
  Extent& last = extents_.back();
  last.offset + last.size == extent.offset ? void(last.size += extent.size)
                                           : extents_.push_back(extent);
}

uint64_t TiffStructure::hash_of_values(TagReader& file, Extent values) {
  constexpr uint64_t kLongBytes = 1024;
  const std::pair key(values.offset, values.size);
  if (const auto known = hashes_.find(key); known != hashes_.end()) return known->second;
  if (values.size > unhashed_bytes_) throw Failure("its tags list more than it can hold");
  unhashed_bytes_ -= values.size;
  uint64_t hash = 0;
  for (uint64_t done = 0; done < values.size; done += kMoveBytes) {
    const ByteSpan bytes =
        file.bytes(values.offset + done, std::min(kMoveBytes, values.size - done));
    hash = XXH3_64bits_withSeed(bytes.data(), bytes.size(), hash);
  }
  if (values.size >= kLongBytes) hashes_[key] = hash;
  return hash;
}

void TiffStructure::add(TagReader& file, Extent directory,
                        const std::map<uint64_t, TagField>& fields, bool is_packed) {
  const size_t word = file.word_bytes();
  add_extent(directory);
  pointers_.push_back({directory.offset + directory.size - word, 1, word});
  for (const auto& [tag, field] : fields) {
    const auto [offset, size] = field.values;
    const bool is_in_file = offset <= file.file_bytes() && size <= file.file_bytes() - offset;
    const bool points = is_known_pointer(tag) && is_in_file && size > 0;
    has_unknown_tags_ |= !is_in_file || (!points && !is_known_not_to_point(field));
    if (is_in_file && size > word) {
      add_extent(field.values);
      pointers_.push_back({field.entry + 4 + word, 1, word});
    }
    // Without their sizes, strips would pass for unused room.
    const auto sizes = fields.find(tag == kStripOffsets ? kStripSizes : kTileSizes);
    has_unknown_tags_ |= points && tag != kSubDirectories &&
                         (sizes == fields.end() || sizes->second.count != field.count);
    if (points) pointers_.push_back({offset, field.count, size / field.count});
    const bool may_change = points || (is_packed && (tag == kStripSizes || tag == kTileSizes));
    // The entry's own bytes stand for values that are out of reach.
    const Extent hashed =
        is_in_file && size > 0 ? field.values : Extent{field.entry, file.entry_bytes()};
    const uint64_t facts[] = {tag, field.count, may_change ? 0 : field.type,
                              may_change ? 0 : hash_of_values(file, hashed)};
    digest_ = XXH3_64bits_withSeed(facts, sizeof facts, digest_);
  }
}

void TiffStructure::close_gaps(File& file, const std::vector<Extent>& used) const {
  constexpr uint64_t kLeastShare = 16;
  if (has_unknown_tags_) return;
  HeaderReader reader(file, big_endian_);
  const uint64_t size = file.size();
  std::map<uint64_t, uint64_t> shift_from{{0, 0}};  // by how much the bytes from there on move
  std::vector<Extent> kept{{0, size}};
  uint64_t shift = 0;
  uint64_t reached = 0;
  for (size_t i = 0; i <= used.size(); ++i) {
    const Extent next = i < used.size() ? used[i] : Extent{size, 0};
    const uint64_t gap = next.offset - std::min(reached, next.offset);
    // Writers leave a few stray bytes beside their directories, which are kept. Right after the
    // header or at the end, such bytes may be an index that readers know where to find.
    const bool is_at_an_end = reached <= 16 || i == used.size();
    const uint64_t margin = is_at_an_end ? 0 : kMoveUnitBytes;
    const uint64_t room = gap - std::min(gap, 2 * margin);
    if (!holds_zeros(reader, {reached + margin, room})) return;
    if (const uint64_t dropped = room / kMoveUnitBytes * kMoveUnitBytes; dropped > 0) {
      const uint64_t resumed = reached + margin + dropped;
      kept.back().size = reached + margin - kept.back().offset;
      kept.push_back({resumed, size - resumed});
      shift_from[resumed] = shift += dropped;
    }
    reached = std::max(reached, next.offset + next.size);
  }
  if (shift < size / kLeastShare) return;

  // Pages may share a table, and each pointer must change once.
  std::vector<Pointers> all = pointers_;
  std::ranges::sort(all, {}, &Pointers::offset);
  reached = 0;
  for (const auto& [offset, count, size_bytes] : all) {
    Bytes bytes;
    const uint64_t first = std::max(offset, reached);
    for (reached = first; reached < offset + count * size_bytes; reached += size_bytes) {
      const uint64_t target = reader.natural(reached, size_bytes);
      put_fixed(bytes, target - std::prev(shift_from.upper_bound(target))->second,
                static_cast<int>(size_bytes));
      if (big_endian_) std::ranges::reverse(std::span(bytes).last(size_bytes));
    }
    file.write(first, bytes);
  }
  Buffer buffer;
  uint64_t end = 0;
  for (const Extent& part : kept) {
    for (uint64_t done = 0; done < part.size; done += kMoveBytes) {
      const auto bytes = buffer.take(std::min(kMoveBytes, part.size - done));
      file.read(part.offset + done, bytes);
      file.write(std::exchange(end, end + bytes.size()), bytes);
    }
  }
  file.truncate(end);
}

}  // namespace cubelet::tiff
