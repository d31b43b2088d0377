#include "formats/foreign/reassembly.hpp"

#include <map>

#include "formats/anatomy/header_reader.hpp"
#include "formats/anatomy/ibm_float.hpp"
#include "formats/io/failure.hpp"
#include "formats/io/scratch_file.hpp"

namespace cubelet {
namespace {

class Reassembly {
 public:
  Reassembly(const Container& archive, const Skeleton& skeleton, const ForeignFormat& format,
             const Restoring& job, File& output)
      : archive_(archive), skeleton_(skeleton), format_(format), job_(job), output_(output) {
    std::map<std::string_view, const Entry*> entries;
    for (const Entry& entry : archive.entries()) entries[entry.name] = &entry;
    for (const PlacedArray& array : skeleton.anatomy.arrays) {
      const Entry* entry = entries[array.name];
      const Placement& placement = array.placement;
      if (entry == nullptr || !entry->element || entry->shape != placement.shape ||
          entry->element->type != placement.element.type ||
          !placement_of_.emplace(entry, &placement).second ||
          (placement.is_packed() && format.write_packed == nullptr)) {
        throw Failure(
            "its dataset {} is gone or has another shape or type, so it is no longer a {} "
            "file's; name an output that ends in .h5",
            array.name, format.title);
      }
      Loss& loss = losses_.emplace_back(loss_of(*entry));
      // The original was an IBM float too, so the nearest one is no further from the decoded value.
      if (placement.coding == ValueCoding::kIbmFloat) loss.limit *= 2;
    }
  }

  [[nodiscard]] const std::vector<Loss>& losses() const { return losses_; }

  void run(const std::string& folder) {
    output_.reserve(0, skeleton_.file_bytes);
    write_other_bytes();
    Entries bricks;
    for (const auto& [entry, array] : placement_of_) {
      if (array->is_packed()) {
        write_packed(*entry, *array, folder);
      } else if (entry->compressed) {
        bricks.push_back(entry);
      } else {
        fill(*entry, *writer_for(*array));
      }
    }
    job_.for_each(bricks, [&](size_t index, const Restoring::Fill& decode) {
      within(bricks[index]->label(),
             [&] { decode(*writer_for(*placement_of_.at(bricks[index])), /*skip_holes=*/false); });
    });
    put_back_odd_words();
    if (std::ranges::any_of(skeleton_.anatomy.placements(), &Placement::is_packed))
      format_.close_gaps(output_);
    const std::vector<const Placement*> arrays = skeleton_.anatomy.placements();
    for (size_t i = 0; i < arrays.size(); ++i) {
      if (format_.mend != nullptr && losses_[i].limit > 0)
        format_.mend(output_, *arrays[i], losses_[i]);
    }
  }

 private:
  // Pieces that lie close are joined, with zeros where the values will be.
  void write_other_bytes() {
    constexpr uint64_t kMostGapBytes = 2048;
    constexpr uint64_t kMostBytes = 1 << 20;
    Bytes joined;
    uint64_t first = 0;
    skeleton_.for_each_piece([&](uint64_t offset, ByteSpan bytes) {
      if (offset - first > std::min(joined.size() + kMostGapBytes, kMostBytes)) {
        output_.write(std::exchange(first, offset), joined);
        joined.clear();
      }
      joined.resize(offset - first);
      put_bytes(joined, bytes);
    });
    output_.write(first, joined);
  }

  std::unique_ptr<ArrayWriter> writer_for(const Placement& array) {
    return placed_writer(output_, array, placement_of_.size() > 1 ? &among_arrays_ : nullptr);
  }

  void fill(const Entry& entry, ArrayWriter& writer) const {
    within(entry.label(), [&] {
      if (entry.compressed) {
        return job_.for_each({&entry}, [&](size_t, const auto& decode) { decode(writer, false); });
      }
      const Codec idle = Codec::on_this_thread();
      copy_array(*archive_.reader(entry, idle), *entry.element, Slab::whole(entry.shape), writer);
    });
  }

  // Bricks are decoded in another order than cells are packed, so the values wait on the disk.
  void write_packed(const Entry& entry, const Placement& array, const std::string& folder) {
    File values = scratch_file_in(folder);
    const FlatLayout layout{{array.element.type}, array.shape};
    fill(entry, *flat_writer(values, layout));
    within(entry.label(),
           [&] { format_.write_packed(output_, array, *flat_reader(values, layout)); });
  }

  // Where the value has not changed.
  void put_back_odd_words() {
    constexpr uint64_t kWindowBytes = 64 << 10;
    const bool big = std::ranges::any_of(placement_of_,
                                         [](auto& one) { return one.second->element.big_endian; });
    Bytes window;
    uint64_t first = 0;
    skeleton_.for_each_odd_word([&](uint64_t offset, uint32_t word) {
      if (offset < first || offset + sizeof word > first + window.size()) {
        output_.write(std::exchange(first, offset), window);
        window.resize(std::min(kWindowBytes, skeleton_.file_bytes - offset));
        output_.read(first, window);
      }
      const uint32_t usual = in_order(usual_ibm(word), big);
      const uint32_t odd = in_order(word, big);
      std::byte* place = &window[offset - first];
      if (std::memcmp(place, &usual, sizeof usual) == 0) std::memcpy(place, &odd, sizeof odd);
    });
    output_.write(first, window);
  }

  // Nothing is known of what is salvaged. It keeps its old checksums, which then show the damage.
  [[nodiscard]] Loss loss_of(const Entry& entry) const {
    if (archive_.salvage().enabled()) return {};
    if (const auto guarantee = archive_.guarantee(entry)) return guarantee->loss(*entry.element);
    return archive_.earlier_loss(entry).value_or(Loss{});
  }

  const Container& archive_;
  const Skeleton& skeleton_;
  const ForeignFormat& format_;
  const Restoring& job_;
  File& output_;
  std::map<const Entry*, const Placement*> placement_of_;  // in the archive's order
  std::vector<Loss> losses_;                               // in the skeleton's
  std::shared_mutex among_arrays_;
};

}  // namespace

std::vector<Loss> reassemble(const Container& archive, const Skeleton& skeleton,
                             const ForeignFormat& format, const Restoring& job, File& output,
                             const std::string& folder) {
  Reassembly whole(archive, skeleton, format, job, output);
  whole.run(folder);
  return whole.losses();
}

}  // namespace cubelet
