// Any bytes are refused, or are a file that its skeleton and its values give back. The first byte
// picks a format, gzip, or a stored skeleton.
#include <sys/mman.h>

#include <cstdlib>

#include "formats/foreign/gzip_file.hpp"
#include "formats/foreign/remainder.hpp"
#include "formats/registry.hpp"

namespace cubelet {
namespace {

constexpr uint64_t kMostBytes = 1 << 20;

File file_of(ByteSpan bytes = {}) {
  File file(memfd_create("fuzzed", MFD_CLOEXEC));
  file.write(0, bytes);
  return file;
}

void insist(bool holds) {
  if (!holds) std::abort();
}

StoredSkeleton stored_in(const File& file) {
  return StoredSkeleton({std::bind_front(&File::read, &file), file.size()});
}

// Errors are allowed only in packed cells, and in what mends a header.
void put_together(const File& original, const Skeleton& skeleton, const ForeignFormat& format) {
  File copy = file_of();
  copy.reserve(0, skeleton.file_bytes);
  skeleton.for_each_piece([&](uint64_t offset, ByteSpan bytes) { copy.write(offset, bytes); });
  bool is_plain = true;
  for (const Placement* array : skeleton.anatomy.placements()) {
    is_plain = is_plain && array->coding == ValueCoding::kPlain;
    if (array->is_packed()) continue;
    copy_array(*placed_reader(original, *array), array->element, Slab::whole(array->shape),
               *placed_writer(copy, *array, nullptr));
  }
  insist(!is_plain || same_bytes(original, copy, original.size()));
  try {
    for (const Placement* array : skeleton.anatomy.placements()) {
      if (format.mend != nullptr) format.mend(copy, *array, {1});
      if (!array->is_packed() || array->cell_bytes() > kMostBytes / array->packed_cells.size())
        continue;
      format.write_packed(copy, *array, *format.packed_reader(original, *array));
    }
    if (format.close_gaps != nullptr) format.close_gaps(copy);
  } catch (const Error&) {
    return;
  }
}

void try_format(const File& file, const ForeignFormat& format) {
  std::optional<FileSkeleton> skeleton;
  try {
    skeleton.emplace(file, format);
  } catch (const Error&) {
    return;
  }
  File remainder = file_of();
  write_remainder(*skeleton, remainder);
  const StoredSkeleton stored = stored_in(remainder);
  insist(!skeleton_difference(*skeleton, stored, /*is_restored=*/false));
  put_together(file, stored, format);
}

// The bytes are a plan, and the other bytes are as many of them again.
void try_plan(ByteSpan plan) {
  Bytes bytes;
  put_bytes(bytes, std::as_bytes(std::span(std::string_view("CBLREST1"))));
  for (const uint64_t kind : {1, 2, 3}) {
    put_fixed(bytes, kind, 8);
    put_fixed(bytes, 12 + plan.size(), 8);
    put_fixed(bytes, 0xa0fd2fb528, 5);  // a zstd frame of one raw block
    put_fixed(bytes, plan.size(), 4);
    put_fixed(bytes, plan.size() << 3 | 1, 3);
    put_bytes(bytes, plan);
  }
  bytes.resize(bytes.size() + 16);
  const File file = file_of(bytes);
  const StoredSkeleton stored = stored_in(file);
  if (stored.file_bytes > kMostBytes) return;
  File copy = file_of(Bytes(stored.file_bytes));
  for (const Placement* array : stored.anatomy.placements()) {
    if (array->is_packed()) continue;
    copy_array(*placed_reader(copy, *array), array->element, Slab::whole(array->shape),
               *placed_writer(copy, *array, nullptr));
  }
  insist(copy.size() == stored.file_bytes);
  stored.for_each_odd_word([&](uint64_t offset, uint32_t) { insist(offset + 4 <= copy.size()); });
  stored.for_each_piece(
      [&](uint64_t offset, ByteSpan part) { insist(offset + part.size() <= copy.size()); });
}

}  // namespace
}  // namespace cubelet

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace cubelet;
  if (size == 0) return 0;
  const auto formats = foreign_formats();
  const size_t choice = data[0] % (formats.size() + 2);
  const ByteSpan bytes = std::as_bytes(std::span(data + 1, size - 1));
  const File file = file_of(bytes);
  foreign_format_of_contents(file);
  if (choice < formats.size()) {
    try_format(file, *formats[choice]);
    return 0;
  }
  try {
    File plain = file_of();
    choice == formats.size() ? void(inflate_file(file, plain)) : try_plan(bytes);
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
