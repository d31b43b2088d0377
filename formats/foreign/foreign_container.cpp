#include "formats/foreign/foreign_container.hpp"

#include <map>
#include <mutex>
#include <set>

#include "formats/foreign/gzip_file.hpp"
#include "formats/foreign/loss_note.hpp"
#include "formats/foreign/remainder.hpp"
#include "formats/hdf5/twin/twin.hpp"
#include "formats/io/failure.hpp"
#include "formats/io/scratch_file.hpp"

namespace cubelet {
namespace {

class AnnotationSet final : public AttributeSet {
 public:
  explicit AnnotationSet(const std::vector<Annotation>& annotations, uint64_t fill_bits = 0)
      : fill_bits_(fill_bits) {
    for (const Annotation& one : annotations) by_name_.emplace(one.name, &one);
  }

  [[nodiscard]] std::vector<std::string> names() const override {
    std::vector<std::string> all;
    for (const auto& [name, annotation] : by_name_) all.emplace_back(name);
    return all;
  }
  [[nodiscard]] bool has(const char* name) const override { return by_name_.contains(name); }
  [[nodiscard]] AttributeValue value(const char* name) const override {
    if (!has(name)) return {};
    const auto& [own_name, element, values] = *by_name_.at(name);
    if (!element) {
      std::string text(reinterpret_cast<const char*>(values.data()), values.size());
      text.resize(std::min(text.size(), text.find('\0')));
      return {text.erase(text.find_last_not_of(' ') + 1)};
    }
    AttributeValue found{{}, {}, element->kind() == 'f', element->size()};
    for (size_t at = 0; at < values.size(); at += element->size()) {
      double not_finite = 0;
      element->to_doubles(&values[at], {&not_finite, 1});
      found.numbers.push_back(
          element->value_of(element->load_bits(&values[at])).value_or(not_finite));
    }
    return found;
  }
  [[nodiscard]] uint64_t fill_bits() const override { return fill_bits_; }

 private:
  std::map<std::string_view, const Annotation*> by_name_;
  uint64_t fill_bits_;
};

class ForeignContainer final : public Container {
 public:
  ForeignContainer(InputFile input, const ForeignFormat& format, bool is_gzip)
      : Container(std::move(input)), format_(format) {
    std::optional<std::string> gzip_header;
    if (is_gzip) gzip_header = inflate();
    skeleton_.emplace(content(), format).gzip_header = gzip_header;
    std::set<std::string_view> names;
    for (const PlacedArray& array : skeleton_->anatomy.arrays) {
      if (!names.insert(array.name).second)
        throw Failure("two of its arrays would be {}", array.name);
      const Element stored = array.placement.element;
      const Element native{stored.type, /*big_endian=*/false, stored.complex};
      entries_.push_back({.name = array.name,
                          .aliases = {},
                          .shape = array.placement.shape,
                          .element = array.is_text ? std::nullopt : std::optional(native),
                          .key = entries_.size(),
                          .is_picture = array.is_picture,
                          .why_no_bound = array.why_no_bound});
    }
  }

  [[nodiscard]] bool is_bare() const override { return false; }
  [[nodiscard]] const ForeignFormat* foreign_format() const override { return &format_; }

  // Of packed values too, it counts the bytes that a copy would have to store.
  [[nodiscard]] Footprint footprint(const Entry& entry) const override {
    const PlacedArray& array = array_of(entry);
    return {.stored_bytes = product(entry.shape, array.placement.element.size()),
            .blank_bits = array.fill_bits.value_or(0)};
  }
  [[nodiscard]] std::unique_ptr<AttributeSet> attributes(const Entry& entry) const override {
    const PlacedArray& array = array_of(entry);
    return std::make_unique<AnnotationSet>(array.annotations, array.fill_bits.value_or(0));
  }
  [[nodiscard]] std::optional<Loss> earlier_loss(const Entry& entry) const override {
    const auto found = losses().find(entry.key);
    return found == losses().end() ? std::nullopt : std::optional(found->second);
  }
  [[nodiscard]] std::unique_ptr<ArrayReader> reader(const Entry& entry,
                                                    const Codec&) const override {
    const Placement& array = array_of(entry).placement;
    return (array.is_packed() ? format_.packed_reader : placed_reader)(content(), array);
  }

  void write_compressed(PendingFile& output, const Compressing& job,
                        const Observer&) const override {
    File remainder = scratch_file_in(folder_of(output.path()));
    write_remainder(*skeleton_, remainder);
    h5::write_twin(*this, skeleton_->anatomy, remainder, output, job);
  }

  [[nodiscard]] StructureDifference compare_structure(const Container& other,
                                                      const std::optional<Entries>& picked,
                                                      const Entries& measured) const override {
    if (picked) return {};
    const auto* alike = dynamic_cast<const ForeignContainer*>(&other);
    if (alike == nullptr) return compare_with_twin(other, measured, /*is_restored=*/false);
    const bool is_restored =
        !losses().empty() || !alike->losses().empty() ||
        std::ranges::any_of(skeleton_->anatomy.placements(), &Placement::is_packed);
    return as_difference(skeleton_difference(*skeleton_, *alike->skeleton_, is_restored));
  }

  [[nodiscard]] StructureDifference compare_with_archive(const Container& archive,
                                                         const Entries& measured) const override {
    return compare_with_twin(archive, measured, /*is_restored=*/true);
  }

 private:
  [[nodiscard]] const File& content() const { return inflated_ ? *inflated_ : file(); }
  [[nodiscard]] const PlacedArray& array_of(const Entry& entry) const {
    return skeleton_->anatomy.arrays[entry.key];
  }

  // By the keys of the entries that have lost anything. Finding them takes a pass over the file.
  [[nodiscard]] const std::map<size_t, Loss>& losses() const {
    std::call_once(has_losses_, [&] {
      const std::vector<Loss> all =
          attached_losses(path(), file(), skeleton_->anatomy.placements().size());
      auto next = all.begin();
      for (const Entry& entry : entries_) {
        if (next == all.end() || !entry.element) continue;
        if (const Loss loss = *next++; loss.limit > 0) losses_[entry.key] = loss;
      }
    });
    return losses_;
  }

  std::string inflate() {
    try {
      return inflate_file(file(), inflated_.emplace(scratch_file_in(temporary_folder())));
    } catch (const WriteFailure& error) {
      throw Failure("it cannot be inflated in {}: {}; set TMPDIR to a folder with more room",
                    temporary_folder(), error.what());
    }
  }

  static StructureDifference as_difference(const std::optional<std::string>& text) {
    return {text ? std::vector{*text} : std::vector<std::string>{}, 1};
  }

  [[nodiscard]] StructureDifference compare_with_twin(const Container& twin,
                                                      const Entries& measured,
                                                      bool is_restored) const {
    const auto stored = stored_skeleton_of(twin);
    if (!stored) {
      return as_difference(
          fmt::format("the HDF5 file does not keep the headers of the {} file", format_.title));
    }
    StructureDifference found =
        as_difference(skeleton_difference(*skeleton_, *stored, is_restored));
    std::set<std::string> names;
    for (const Entry* entry : measured) names.insert(entry->name);
    for (const Entry& entry : entries_) {
      if (names.insert(entry.name).second && entry.element) {
        found.differences.push_back(entry.label() + ": it is absent, or its shape or type differs");
      }
    }
    for (const NamedAxis& axis : skeleton_->anatomy.axes.value_or(std::vector<NamedAxis>{})) {
      names.insert("/" + axis.name);
    }
    for (const Entry& entry : twin.entries()) {
      if (!names.contains(entry.name))
        found.differences.push_back(entry.label() + " is in the HDF5 file alone");
    }
    return found;
  }

  void note_attributes(Conventions& conventions) const override {
    const Anatomy& anatomy = skeleton_->anatomy;
    if (anatomy.axes) conventions.note(AnnotationSet({{"_nc3_strict"}}));
    conventions.note(AnnotationSet(anatomy.annotations), "/");
    for (const PlacedArray& array : anatomy.arrays)
      conventions.note(AnnotationSet(array.annotations), array.name);
  }

  void amend(const Entry& entry, Declared& declared) const override {
    const PlacedArray& array = array_of(entry);
    const bool is_scale =
        !array.axes.empty() && array.name == "/" + (*skeleton_->anatomy.axes)[array.axes[0]].name;
    if (is_scale) declared.why_exact = "coordinates";
    if (array.why_exact != nullptr) declared.why_exact = array.why_exact;
    declared.states_extremes |= array.states_extremes;
    // Rounding to IBM moves a value by up to 2^-21 of itself. The bound leaves as much room for
    // values that are multiplied in float32, and this factor asks for that at almost no cost.
    if (array.placement.coding == ValueCoding::kIbmFloat)
      declared.packing = {1 + 0x1p-20L, 0, true};
  }

  const ForeignFormat& format_;
  std::optional<File> inflated_;
  std::optional<FileSkeleton> skeleton_;
  mutable std::once_flag has_losses_;
  mutable std::map<size_t, Loss> losses_;
};

}  // namespace

std::unique_ptr<Container> open_foreign(InputFile input, const ForeignFormat& format,
                                        bool is_gzip) {
  return std::make_unique<ForeignContainer>(std::move(input), format, is_gzip);
}

}  // namespace cubelet
