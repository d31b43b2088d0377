#include "formats/tiff/tiff_fields.hpp"

#include "formats/io/failure.hpp"

namespace cubelet::tiff {
namespace {

enum FieldType : uint64_t { kByte = 1, kShort = 3, kLong = 4, kIfd = 13, kLong8 = 16, kIfd8 = 18 };

// 0 for a type that is not known.
uint64_t bytes_of_type(uint64_t type) {
  constexpr uint64_t kSizes[] = {0, 1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4, 0, 0, 8, 8, 8};
  return type < std::size(kSizes) ? kSizes[type] : 0;
}

}  // namespace

bool has_tiff_mark(std::string_view head) {
  using namespace std::string_view_literals;
  return head.starts_with("II*\0"sv) || head.starts_with("MM\0*"sv) ||
         head.starts_with("II+\0\x08\0"sv) || head.starts_with("MM\0+\0\x08"sv);
}

TagReader::TagReader(const File& file) : HeaderReader(file) {
  if (!has_tiff_mark(text(0, 8))) throw Failure("it does not begin with II or MM, and 42 or 43");
  big_endian = text(0, 1) == "M";
  word_bytes_ = natural(2, 2) == 43 ? 8 : 4;
}

TagField TagReader::field_at(uint64_t entry) {
  TagField field{entry, natural(entry, 2), natural(entry + 2, 2), natural(entry + 4, word_bytes_)};
  const uint64_t slot = entry + 4 + word_bytes_;
  const uint64_t size = std::min(field.count, uint64_t{1} << 56) * bytes_of_type(field.type);
  field.values = {size <= word_bytes_ ? slot : natural(slot, word_bytes_), size};
  return field;
}

Dims TagReader::numbers(const TagField& field) {
  constexpr uint64_t kMostNumbers = 1 << 23;
  // Some programs write the signed types, which are 6, 8, 9 and 17.
  constexpr uint64_t kWhole[] = {kByte, kShort, kLong, kIfd, kLong8, kIfd8, 6, 8, 9, 17};
  if (std::ranges::count(kWhole, field.type) == 0) {
    throw Failure("tag {} at byte {} holds no whole numbers", field.tag, field.entry);
  }
  require_in_file(field.values, file_bytes(), "the values of a tag");
  if (field.count > kMostNumbers) {
    throw Failure("tag {} has {} values, and the limit is {}", field.tag, field.count,
                  kMostNumbers);
  }
  const size_t size = bytes_of_type(field.type);
  Dims found(field.count);
  for (size_t i = 0; i < found.size(); ++i)
    found[i] = natural(field.values.offset + i * size, size);
  return found;
}

void TagReader::replace_numbers(File& file, const TagField& field, const Dims& numbers) const {
  const uint64_t largest = std::ranges::max(numbers);
  if (word_bytes_ == 4 && std::max(largest, file.size() + 4 * numbers.size()) >= UINT32_MAX) {
    throw Failure("it would pass 4 GiB, as only a BigTIFF can; name an output that ends in .h5");
  }
  size_t size = bytes_of_type(field.type);
  uint64_t place = field.values.offset;
  if (std::bit_width(largest) > 8 * size) {
    file.write(place, Bytes(field.values.size));
    size = word_bytes_;
    write_unsigned(file, field.entry + 2, 2, size == 8 ? kLong8 : kLong, big_endian);
    place = field.entry + 4 + size;
    if (numbers.size() > 1) {
      write_unsigned(file, place, size, next_word_of(file), big_endian);
      place = next_word_of(file);
    }
  }
  Bytes bytes;
  for (const uint64_t number : numbers) {
    put_fixed(bytes, number, static_cast<int>(size));
    if (big_endian) std::ranges::reverse(std::span(bytes).last(size));
  }
  file.write(place, bytes);
}

}  // namespace cubelet::tiff
