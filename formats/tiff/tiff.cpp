#include "formats/tiff/tiff.hpp"

#include <fmt/format.h>

#include "formats/tiff/tiff_packing.hpp"
#include "formats/tiff/tiff_pages.hpp"

namespace cubelet {
namespace tiff {
namespace {

// All the pages of one kind.
PlacedArray stack_of(const PageKind& kind, const std::vector<const TiffPage*>& pages,
                     const Dims& stated_lengths, bool big_endian) {
  PlacedArray array{.name = {}, .placement = {{kind.type, big_endian}}, .is_picture = true};
  Placement& placement = array.placement;
  uint64_t page_count = pages.size();
  const uint64_t page_bytes = product(kind.shape, placement.element.size());
  if (kind.is_packed()) {
    placement.coding = ValueCoding::kPacked;
    placement.notes = {kind.compression, kind.predictor, kind.has_planes ? 1 : kind.sample_count};
  }
  for (const TiffPage* page : pages) {
    array.states_extremes |= page->states_extremes;
    for (const Extent& cell : page->cells) {
      kind.is_packed() ? placement.packed_cells.push_back(cell) : placement.add_cell(cell.offset);
    }
    if (kind.is_packed())
      placement.notes.insert(placement.notes.end(), {page->offsets_entry, page->sizes_entry});
  }
  if (!kind.is_packed() && kind.cell == kind.shape && pages[0]->cells[0].size > page_bytes) {
    page_count = pages[0]->cells[0].size / page_bytes;
    placement.runs = {{pages[0]->cells[0].offset, page_count, page_bytes}};
  }
  if (pages[0]->is_first && product(stated_lengths) == page_count) {
    placement.shape = stated_lengths;
  } else if (page_count > 1) {
    placement.shape = {page_count};
  }
  placement.cell = filled_like(placement.shape, 1);
  placement.shape.insert(placement.shape.end(), kind.shape.begin(), kind.shape.end());
  placement.cell.insert(placement.cell.end(), kind.cell.begin(), kind.cell.end());
  if (kind.nodata_bits) {
    Annotation::add_number(array.annotations, "_FillValue", kind.type,
                           *placement.element.value_of(*kind.nodata_bits));
  }
  return array;
}

Anatomy dissect(const File& file) {
  TagReader reader(file);
  const PageSurvey survey = survey_pages(reader);
  Anatomy anatomy;
  std::vector<std::vector<const TiffPage*>> pages_of(survey.kinds.size());
  for (const TiffPage& page : survey.pages) pages_of[page.kind].push_back(&page);
  if (std::ranges::any_of(survey.kinds, &PageKind::is_packed)) {
    anatomy.derived = survey.structure.extents();
    anatomy.directory_digest = survey.structure.digest();
  }
  for (size_t kind = 0; kind < pages_of.size(); ++kind) {
    if (pages_of[kind].empty()) continue;
    PlacedArray& array = anatomy.arrays.emplace_back(
        stack_of(survey.kinds[kind], pages_of[kind], survey.stack_lengths, reader.big_endian));
    const size_t number = anatomy.arrays.size();
    array.name = number == 1 ? "/data" : fmt::format("/data_{}", number);
  }
  return anatomy;
}

void close_gaps(File& file) {
  TagReader reader(file);
  const PageSurvey survey = survey_pages(reader);
  // A plain strip may be longer than its pixels, and only those are among what is used.
  if (std::ranges::all_of(survey.kinds, &PageKind::is_packed))
    survey.structure.close_gaps(file, survey.used);
}

}  // namespace
}  // namespace tiff

const ForeignFormat& tiff_format() {
  static const ForeignFormat format{
      "tiff",
      "TIFF",
      {"tif", "tiff", "btf", "tf8", "stk"},
      [](std::string_view head, uint64_t) { return tiff::has_tiff_mark(head); },
      tiff::dissect,
      nullptr,
      tiff::packed_reader,
      tiff::write_packed,
      tiff::close_gaps};
  return format;
}

}  // namespace cubelet
