#include "formats/tiff/tiff_pages.hpp"

#include <deque>
#include <map>
#include <set>

#include "formats/conventions/missing_values.hpp"
#include "formats/io/failure.hpp"
#include "formats/tiff/tiff_packing.hpp"
#include "formats/tiff/tiff_stacks.hpp"

namespace cubelet::tiff {
namespace {

class PageFinder {
 public:
  explicit PageFinder(TagReader& file)
      : file_(file), work_left_(4 * file.file_bytes()), survey_{TiffStructure(file)} {}

  PageSurvey run() {
    claim({0, 2 * file_.word_bytes()});
    follow(file_.natural(file_.word_bytes(), file_.word_bytes()));
    if (waiting_.empty()) throw Failure("it has no page");
    for (bool is_first = true; !waiting_.empty(); waiting_.pop_front(), is_first = false) {
      read_directory(waiting_.front(), is_first);
    }
    drop_pages_that_overlap();
    return std::move(survey_);
  }

 private:
  static constexpr uint64_t kMostPages = 1 << 20;
  static constexpr uint64_t kMostPieces = 1 << 23;
  static constexpr uint64_t kMostKinds = 4096;
  static constexpr uint64_t kMostPackedCellBytes = uint64_t{512} << 20;
  static constexpr size_t kNoPage = SIZE_MAX;

  // Bytes that something uses. Those of a page may be written anew.
  struct Claim {
    Extent bytes;
    size_t page;
  };

  void claim(Extent bytes, size_t page = kNoPage) {
    if (bytes.size == 0 || bytes.offset >= file_.file_bytes()) return;
    Claim* last = claims_.empty() ? nullptr : &claims_.back();
    if (last != nullptr && last->page == page &&
        last->bytes.offset + last->bytes.size == bytes.offset) {
      last->bytes.size += bytes.size;
      return;
    }
    if (claims_.size() == kMostPieces) refuse_pieces();
    claims_.push_back({{bytes.offset, std::min(bytes.size, file_.file_bytes())}, page});
  }

  [[noreturn]] static void refuse_pieces() {
    throw Failure("it passes the limit of {} separate strips, tiles and tags", kMostPieces);
  }

  // Directories may share their tables, but no sound file has more numbers than bytes.
  void spend(uint64_t amount) {
    if (amount > work_left_) throw Failure("its directories list more than it can hold");
    work_left_ -= amount;
  }

  // A directory that has been met ends its chain, as it does for other readers.
  void follow(uint64_t directory) {
    if (directory == 0 || !met_.insert(directory).second) return;
    if (met_.size() > kMostPages) throw Failure("it passes the limit of {} pages", kMostPages);
    waiting_.push_back(directory);
  }

  [[nodiscard]] bool has(Tag tag) const { return fields_.contains(tag); }

  Dims numbers(Tag tag) {
    if (!has(tag)) return {};
    Dims found = file_.numbers(fields_[tag]);
    spend(found.size());
    return found;
  }

  // 0 if the samples have different ones.
  uint64_t number(Tag tag, uint64_t if_absent) {
    const Dims found = numbers(tag);
    if (found.empty()) return if_absent;
    return std::ranges::count(found, found[0]) == std::ssize(found) ? found[0] : 0;
  }

  std::string text(Tag tag, uint64_t most_bytes) {
    if (!has(tag) || fields_[tag].values.offset >= file_.file_bytes()) return {};
    const auto [offset, size] = fields_[tag].values;
    std::string found(
        file_.text(offset, std::min({size, most_bytes, file_.file_bytes() - offset})));
    return found.substr(0, found.find('\0'));
  }

  void read_directory(uint64_t offset, bool is_first) {
    const size_t count_bytes = file_.word_bytes() == 8 ? 8 : 2;
    require_in_file({offset, count_bytes}, file_.file_bytes(), "a directory");
    const uint64_t count = file_.natural(offset, count_bytes);
    if (count > UINT16_MAX) throw Failure("the directory at byte {} has {} tags", offset, count);
    const uint64_t end = offset + count_bytes + count * file_.entry_bytes();
    require_in_file({end, file_.word_bytes()}, file_.file_bytes(), "a directory");
    spend(count);
    fields_.clear();
    for (uint64_t entry = offset + count_bytes; entry < end; entry += file_.entry_bytes()) {
      const TagField field = file_.field_at(entry);
      fields_.emplace(field.tag, field);
    }
    follow(file_.natural(end, file_.word_bytes()));
    const bool is_alone = is_first && waiting_.size() == 1;
    for (const uint64_t child : numbers(kSubDirectories)) follow(child);

    const bool is_tiled = has(kTileWidth) && has(kTileOffsets);
    const Tag offsets_tag = is_tiled ? kTileOffsets : kStripOffsets;
    const Tag sizes_tag = is_tiled ? kTileSizes : kStripSizes;
    std::vector<Extent> cells;
    for (const uint64_t place : numbers(offsets_tag)) cells.push_back({place, 0});
    const Dims sizes = numbers(sizes_tag);
    for (size_t i = 0; i < std::min(sizes.size(), cells.size()); ++i) cells[i].size = sizes[i];

    std::optional<PageKind> kind = kind_of_page(is_tiled);
    const bool is_taken = kind && sizes.size() == cells.size() && fit_cells(*kind, cells) &&
                          (kinds_.size() < kMostKinds || kinds_.contains(*kind));
    if (is_taken && is_first) read_stack(*kind, cells, is_alone);
    const size_t page = is_taken ? survey_.pages.size() : kNoPage;
    for (const Extent& cell : cells) {
      if (cell.size > 0) require_in_file(cell, file_.file_bytes(), "a page");
      claim(cell, page);
    }
    // Packed cells move when they are written anew, and their tables change.
    const size_t rewriter = is_taken && kind->is_packed() ? page : kNoPage;
    claim({offset, end + file_.word_bytes() - offset}, rewriter);
    for (const auto& [tag, field] : fields_) {
      if (field.values.size <= file_.word_bytes()) continue;
      claim(field.values, tag == offsets_tag || tag == sizes_tag ? rewriter : kNoPage);
    }
    survey_.structure.add(file_, {offset, end + file_.word_bytes() - offset}, fields_,
                          rewriter != kNoPage);
    if (!is_taken) return;
    if ((cell_count_ += cells.size()) > kMostPieces) refuse_pieces();
    const auto [known, is_new] = kinds_.emplace(*kind, kinds_.size());
    if (is_new) survey_.kinds.push_back(*kind);
    const bool states_extremes = has(kMinSampleValue) || has(kMaxSampleValue) ||
                                 has(kSMinSampleValue) || has(kSMaxSampleValue);
    survey_.pages.push_back({known->second, std::move(cells), fields_[offsets_tag].entry,
                             fields_[sizes_tag].entry, states_extremes, is_first});
  }

  std::optional<Element> sample_of_page() {
    constexpr std::string_view kKinds = "?uif";  // by SampleFormat
    const uint64_t bits = number(kBitsPerSample, 1);
    const uint64_t format = number(kSampleFormat, 1);
    if (bits % 8 != 0 || format >= kKinds.size()) return std::nullopt;
    return Element::of(kKinds[format], bits / 8, file_.big_endian);
  }

  // Nothing if it must be copied.
  std::optional<PageKind> kind_of_page(bool is_tiled) {
    constexpr uint64_t kMeasured[] = {0, 1, 2, 5};  // greys, RGB, inks
    const std::optional<Element> sample = sample_of_page();
    if (!sample || std::ranges::count(kMeasured, number(kPhotometric, 1)) == 0 ||
        number(kFillOrder, 1) != 1 || number(kImageDepth, 1) != 1) {
      return std::nullopt;
    }
    PageKind kind{.type = sample->type,
                  .shape = {number(kHeight, 0), number(kWidth, 0)},
                  .sample_count = number(kSamplesPerPixel, 1),
                  .compression = number(kCompression, 1),
                  .predictor = number(kPredictor, 1),
                  .is_reduced = (number(kSubfileType, 0) & 1) != 0};
    kind.cell =
        is_tiled ? Dims{number(kTileHeight, 0), number(kTileWidth, 0)}
                 : Dims{std::min(number(kRowsPerStrip, UINT32_MAX), kind.shape[0]), kind.shape[1]};
    kind.has_planes = kind.sample_count > 1 && number(kPlanarConfiguration, 1) == 2;
    if (kind.has_planes) {
      kind.shape.insert(kind.shape.begin(), kind.sample_count);
      kind.cell.insert(kind.cell.begin(), 1);
    } else if (kind.sample_count != 1) {
      kind.shape.push_back(kind.sample_count);
      kind.cell.push_back(kind.sample_count);
    }
    if (product(kind.shape, sample->size()) == 0 || product(kind.cell, sample->size()) == 0 ||
        kind.sample_count > UINT16_MAX || !can_repack(kind.compression, kind.predictor, *sample)) {
      return std::nullopt;
    }
    if (kind.is_packed() && product(kind.cell, sample->size()) > kMostPackedCellBytes) {
      throw Failure("a compressed strip or tile holds {} bytes, and the limit is 512 MiB",
                    product(kind.cell, sample->size()));
    }
    const std::vector<Real> nodata = numbers_in(text(kGdalNodata, 64));
    if (nodata.size() == 1) kind.nodata_bits = sample->bits_of(nodata[0]);
    return kind;
  }

  // False if some are absent. Plain strips that follow each other become one for each plane.
  static bool fit_cells(PageKind& kind, std::vector<Extent>& cells) {
    const GridOf<Dims> grid(Slab::whole(kind.shape), kind.cell);
    const auto is_absent = [](const Extent& cell) { return cell.offset == 0 || cell.size == 0; };
    if (cells.size() < grid.size()) {
      throw Failure("a page of {} pixels needs {} strips or tiles, and has {}",
                    shape_text(kind.shape), grid.size(), cells.size());
    }
    if (cells.size() > grid.size() || std::ranges::any_of(cells, is_absent)) return false;
    if (kind.is_packed()) return true;
    const size_t row_axis = kind.has_planes ? 1 : 0;
    const uint64_t rows = kind.cell[row_axis];
    const uint64_t row_bytes = product(kind.cell, size_of(kind.type)) / rows;
    const uint64_t plane_rows = kind.shape[row_axis];
    const uint64_t strip_count = (plane_rows + rows - 1) / rows;
    const bool are_strips = kind.cell[row_axis + 1] == kind.shape[row_axis + 1];
    bool follow_each_other = are_strips;
    for (size_t i = 0; i < cells.size(); ++i) {
      const uint64_t strip = i % strip_count;
      const uint64_t needed =
          row_bytes * (are_strips ? std::min(rows, plane_rows - strip * rows) : rows);
      if (cells[i].size < needed) {
        throw Failure("a strip or tile at byte {} has {} bytes, and its pixels need {}",
                      cells[i].offset, cells[i].size, needed);
      }
      cells[i].size = needed;
      follow_each_other &= strip == 0 || cells[i].offset == cells[i - 1].offset + cells[i - 1].size;
    }
    if (!follow_each_other) return true;
    kind.cell[row_axis] = plane_rows;
    std::vector<Extent> planes;
    for (size_t i = 0; i < cells.size(); i += strip_count) {
      planes.push_back({cells[i].offset, plane_rows * row_bytes});
    }
    cells = std::move(planes);
    return true;
  }

  // ImageJ past 4 GiB, and MetaMorph, put further pages after the first, with no directories.
  void read_stack(const PageKind& kind, std::vector<Extent>& cells, bool is_alone) {
    const std::string description = text(kDescription, 1 << 20);
    survey_.stack_lengths = stack_lengths(description, kind.sample_count, product(kind.shape));
    if (has(kMetaMorphPlanes))
      survey_.stack_lengths = {std::max<uint64_t>(fields_[kMetaMorphPlanes].count, 1)};
    std::erase(survey_.stack_lengths, 1);
    const bool may_run_on = has(kMetaMorphPlanes) || may_omit_directories(description);
    if (!is_alone || !may_run_on || kind.is_packed() || kind.cell != kind.shape) return;
    cells[0].size = product(survey_.stack_lengths, cells[0].size);
  }

  void drop_pages_that_overlap() {
    std::ranges::sort(claims_, {}, [](const Claim& one) { return one.bytes.offset; });
    uint64_t reached = 0;
    size_t furthest = kNoPage;
    for (const auto& [bytes, page] : claims_) {
      for (const size_t sharer : {page, furthest}) {
        if (bytes.offset < reached && sharer != kNoPage) survey_.pages[sharer].cells.clear();
      }
      if (bytes.offset + bytes.size <= reached) continue;
      survey_.used.push_back(bytes);
      reached = bytes.offset + bytes.size;
      furthest = page;
    }
    std::erase_if(survey_.pages, [](const TiffPage& page) { return page.cells.empty(); });
  }

  TagReader& file_;
  uint64_t work_left_;
  std::deque<uint64_t> waiting_;  // directories, the one in work first
  std::set<uint64_t> met_;
  std::map<uint64_t, TagField> fields_;  // of the one in work
  std::map<PageKind, size_t> kinds_;
  std::vector<Claim> claims_;
  uint64_t cell_count_ = 0;
  PageSurvey survey_;
};

}  // namespace

PageSurvey survey_pages(TagReader& file) { return PageFinder(file).run(); }

}  // namespace cubelet::tiff
