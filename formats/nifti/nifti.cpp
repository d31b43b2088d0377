#include "formats/nifti/nifti.hpp"

#include <cmath>

#include "formats/anatomy/header_reader.hpp"
#include "formats/io/failure.hpp"

namespace cubelet {
namespace nifti {
namespace {

// Where a version has its fields.
struct FieldPlaces {
  uint64_t header_bytes;
  uint64_t magic;
  char digit;
  uint64_t lengths;
  size_t length_bytes;
  uint64_t datatype;
  uint64_t offset;  // of the values
  uint64_t slope;   // the intercept follows it
  size_t real_bytes;
  uint64_t intent;
  size_t intent_bytes;
};

constexpr FieldPlaces kVersions[] = {{348, 344, '1', 40, 2, 70, 108, 112, 4, 68, 2},
                                     {540, 4, '2', 16, 8, 12, 168, 176, 8, 504, 4}};

// With a '+' the values follow the header. With an 'i' they are in another file.
const FieldPlaces* version_of(std::string_view head, char kind) {
  for (const FieldPlaces& version : kVersions) {
    if (head.size() < version.magic + 4) continue;
    const bool has_size = unsigned_of(head.substr(0, 4), false) == version.header_bytes ||
                          unsigned_of(head.substr(0, 4), true) == version.header_bytes;
    const char magic[] = {'n', kind, version.digit, 0};
    if (has_size && head.substr(version.magic, 4) == std::string_view(magic, 4)) return &version;
  }
  return nullptr;
}

struct Datatype {
  uint64_t code;
  char kind;
  size_t size_bytes;
  uint64_t colour_count = 0;
};

constexpr Datatype kDatatypes[] = {
    {2, 'u', 1},    {4, 'i', 2},      {8, 'i', 4},     {16, 'f', 4},     {32, 'c', 8},
    {64, 'f', 8},   {128, 'u', 1, 3}, {256, 'i', 1},   {512, 'u', 2},    {768, 'u', 4},
    {1024, 'i', 8}, {1280, 'u', 8},   {1792, 'c', 16}, {2304, 'u', 1, 4}};

// Slowest first. Vectors and CIFTI's matrices lie past axes of length 1, which are left out.
Dims shape_of(HeaderReader& header, const FieldPlaces& at) {
  const int64_t rank = header.integer(at.lengths, at.length_bytes);
  if (rank < 1 || rank > 7) throw Failure("its header states {} axes, and not 1 to 7", rank);
  Dims shape;
  for (int64_t axis = rank; axis >= 1; --axis) {
    const int64_t length = header.integer(at.lengths + axis * at.length_bytes, at.length_bytes);
    if (length < 0) throw Failure("its header states a length of {}", length);
    if (length != 1 || rank <= 4) shape.push_back(length);
  }
  return shape;
}

uint64_t offset_of_values(HeaderReader& header, const FieldPlaces& at) {
  const double stated = at.digit == '1' ? header.real(at.offset, 4)
                                        : static_cast<double>(header.integer(at.offset, 8));
  if (!(stated >= 0 && stated < 0x1p53))
    throw Failure("it says that its values begin at {}", stated);
  const uint64_t least = at.header_bytes + 4;
  if (stated < static_cast<double>(least) && header.natural(at.header_bytes, 1) != 0) {
    throw Failure("it has extensions, and leaves no room for them before its values");
  }
  return std::max(least, static_cast<uint64_t>(stated));
}

Anatomy dissect(const File& file) {
  HeaderReader header(file);
  const std::string_view head = header.text(0, std::min(file.size(), ForeignFormat::kHeadBytes));
  if (version_of(head, 'i') != nullptr) {
    throw Failure("it is the header of a pair; join it with its .img file into one .nii file");
  }
  const FieldPlaces* version = version_of(head, '+');
  if (version == nullptr) throw Failure("it has no whole header of version 1 or 2");
  const FieldPlaces& at = *version;
  header.big_endian = header.natural(0, 4) != at.header_bytes;
  const uint64_t code = header.natural(at.datatype, 2);
  const Datatype* type = std::ranges::find(kDatatypes, code, &Datatype::code);
  if (type == std::end(kDatatypes)) {
    throw Failure("its datatype {} is no integer or float of 8 to 64 bits", code);
  }
  const Element element = *Element::of(type->kind, type->size_bytes, header.big_endian);
  Dims shape = element.with_parts(shape_of(header, at));
  if (type->colour_count > 0) shape.push_back(type->colour_count);
  PlacedArray array{.name = "/data",
                    .placement = Placement::dense(element, shape, offset_of_values(header, at)),
                    .is_picture = true};
  if (type->colour_count == 0) {
    array.note_scaling(at.real_bytes == 4 ? Type::kF32 : Type::kF64,
                       header.real(at.slope, at.real_bytes),
                       header.real(at.slope + at.real_bytes, at.real_bytes));
  }
  // ANALYZE's glmax and glmin.
  array.states_extremes = at.digit == '1' && header.natural(140, 4) != header.natural(144, 4);
  // LABEL and NEURONAME; POINTSET and TRIANGLE; NODE_INDEX; CIFTI's dense labels.
  constexpr uint64_t kExactIntents[] = {1002, 1003, 1008, 1009, 2002, 3007};
  if (std::ranges::count(kExactIntents, header.natural(at.intent, at.intent_bytes)) > 0) {
    array.why_exact = "labels, indices or a mesh";
  }
  return {.arrays = {array}};
}

}  // namespace
}  // namespace nifti

const ForeignFormat& nifti_format() {
  static const ForeignFormat format{
      "nifti",
      "NIfTI",
      {"nii"},
      [](std::string_view head, uint64_t) { return nifti::version_of(head, '+') != nullptr; },
      nifti::dissect};
  return format;
}

}  // namespace cubelet
