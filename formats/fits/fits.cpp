#include "formats/fits/fits.hpp"

#include <set>

#include "formats/fits/fits_checksums.hpp"
#include "formats/fits/fits_header.hpp"
#include "formats/io/failure.hpp"
#include "formats/io/words.hpp"

namespace cubelet {
namespace fits {
namespace {

constexpr uint64_t kMostUnits = 60'000;

bool recognises(std::string_view head, uint64_t) {
  return head.starts_with("SIMPLE  =") && head.size() > kCardBytes &&
         head.substr(kCardBytes).starts_with("BITPIX");
}

Element pixel_of(const UnitHeader& header) {
  const Real bits = header.number("BITPIX").value_or(0);
  for (const int known : {8, 16, 32, 64, -32, -64}) {
    const char kind = known < 0 ? 'f' : (known == 8 ? 'u' : 'i');
    if (bits == known) return *Element::of(kind, std::abs(known) / 8, /*big_endian=*/true);
  }
  throw Failure("the header before byte {} has no known BITPIX", header.end());
}

// Slowest first.
Dims lengths_of(const UnitHeader& header) {
  Dims lengths;
  for (uint64_t axis = header.count("NAXIS"); axis > 0; --axis) {
    lengths.push_back(header.count(fmt::format("NAXIS{}", axis)));
  }
  return lengths;
}

uint64_t data_bytes_of(const UnitHeader& header) {
  Dims lengths = lengths_of(header);
  if (lengths.empty()) return 0;
  if (header.text("GROUPS") == "T" && lengths.back() == 0) lengths.pop_back();
  return product({header.count("GCOUNT", 1), header.count("PCOUNT", 0) + product(lengths)},
                 pixel_of(header).size());
}

// EXTNAME, with the unit's number after it if it is taken.
std::string dataset_name(const UnitHeader& header, uint64_t unit, std::set<std::string>& taken) {
  std::string name = header.text("EXTNAME");
  std::ranges::replace_if(
      name, [](unsigned char letter) { return letter > 'z' || std::isalnum(letter) == 0; }, '_');
  if (name.empty() || name.starts_with("cubelet")) {
    name = unit == 0 ? "data" : fmt::format("hdu_{}", unit);
  }
  while (!taken.insert(name).second) name += fmt::format("_{}", unit);
  return "/" + name;
}

bool is_named_as_flags(const UnitHeader& header) {
  const std::string name = lower_case(header.text("EXTNAME"));
  constexpr std::string_view kWords[] = {"dq",  "mask",   "flag",         "qual", "bpm",
                                         "ctx", "segmap", "segmentation", "seg_"};
  // A numbered segment is the image of one amplifier.
  return name == "con" || name == "segm" || name == "segments" || name.ends_with("seg") ||
         std::ranges::any_of(kWords, [&](auto word) { return name.find(word) != name.npos; });
}

PlacedArray image_of(const UnitHeader& header, uint64_t header_offset, std::string name) {
  const Element element = pixel_of(header);
  PlacedArray image{.name = std::move(name),
                    .placement = Placement::dense(element, lengths_of(header), header.end()),
                    .is_picture = true,
                    .states_extremes = header.number("DATAMIN") || header.number("DATAMAX")};
  image.placement.notes = {header_offset};
  image.note_scaling(Type::kF64, static_cast<double>(header.number("BSCALE").value_or(1)),
                     static_cast<double>(header.number("BZERO").value_or(0)));
  if (element.kind() == 'f') return image;
  if (const auto blank = header.number("BLANK")) {
    Annotation::add_number(image.annotations, "_FillValue", element.type, *blank);
  }
  if (is_named_as_flags(header)) image.why_exact = "flags or codes";
  return image;
}

Anatomy dissect(const File& file) {
  HeaderReader reader(file);
  const uint64_t size = reader.file_bytes();
  if (!recognises(reader.text(0, 2 * kCardBytes), size)) {
    throw Failure("it does not begin with the cards SIMPLE and BITPIX");
  }
  Anatomy anatomy;
  std::set<std::string> names;
  // Anything else may follow the last unit.
  const auto has_extension_at = [&](uint64_t offset) {
    return offset + 8 <= size && reader.text(offset, 8) == "XTENSION";
  };
  for (uint64_t unit = 0, offset = 0; unit == 0 || has_extension_at(offset); ++unit) {
    if (unit == kMostUnits) throw Failure("it passes the limit of {} headers", kMostUnits);
    const UnitHeader header(reader, offset);
    const uint64_t data_bytes = data_bytes_of(header);
    if (data_bytes > 0) require_in_file({header.end(), data_bytes}, size, "its data");
    const Dims lengths = lengths_of(header);
    const bool is_image = (unit == 0 || header.text("XTENSION") == "IMAGE") && data_bytes > 0 &&
                          lengths.size() <= kMaxRank &&
                          data_bytes == product(lengths, pixel_of(header).size());
    if (is_image) {
      anatomy.arrays.push_back(image_of(header, offset, dataset_name(header, unit, names)));
      for (const char* keyword : {"CHECKSUM", "DATASUM"}) {
        if (const auto* card = header.card(keyword))
          anatomy.derived.push_back({card->offset, kCardBytes});
      }
    }
    offset = header.end() + whole_blocks(data_bytes);
  }
  return anatomy;
}

void mend(File& file, const Placement& image, Loss) {
  renew_checksums(file, image.notes.at(0), product(image.shape, image.element.size()));
}

}  // namespace
}  // namespace fits

const ForeignFormat& fits_format() {
  static const ForeignFormat format{"fits",           "FITS",        {"fits", "fit", "fts"},
                                    fits::recognises, fits::dissect, fits::mend};
  return format;
}

}  // namespace cubelet
