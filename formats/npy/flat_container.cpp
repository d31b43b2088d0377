#include "formats/npy/flat_container.hpp"

#include <mutex>

#include "formats/foreign/loss_note.hpp"
#include "formats/hdf5/copies.hpp"
#include "formats/io/failure.hpp"

namespace cubelet {
namespace {

class FlatContainer final : public Container {
 public:
  FlatContainer(InputFile input, const FlatLayout& layout)
      : Container(std::move(input)), layout_(layout) {
    entries_.push_back({"/data", {}, layout.shape, layout.element});
  }

  [[nodiscard]] Footprint footprint(const Entry& entry) const override {
    return {entry.size_bytes()};
  }
  [[nodiscard]] std::unique_ptr<ArrayReader> reader(const Entry&, const Codec&) const override {
    return flat_reader(file(), layout_);
  }
  [[nodiscard]] std::optional<Loss> earlier_loss(const Entry&) const override {
    std::call_once(has_losses_, [&] { losses_ = attached_losses(path(), file(), 1); });
    return losses_.empty() || losses_[0].limit == 0 ? std::nullopt : std::optional(losses_[0]);
  }
  void write_compressed(PendingFile& output, const Compressing& job,
                        const Observer&) const override {
    h5::write_compressed_arrays(*this, output, job);
  }

 private:
  FlatLayout layout_;
  mutable std::once_flag has_losses_;
  mutable std::vector<Loss> losses_;
};

}  // namespace

std::unique_ptr<Container> open_flat(InputFile input, const FlatLayout& layout,
                                     const char* remedy) {
  const uint64_t size_bytes = layout.offset + layout.size_bytes();
  if (size_bytes != input.file.size()) {
    throw Failure("has {} bytes, but {} values of {} make {}; {}", input.file.size(),
                  shape_text(layout.element.without_parts(layout.shape)), layout.element.name(),
                  size_bytes, remedy);
  }
  return std::make_unique<FlatContainer>(std::move(input), layout);
}

}  // namespace cubelet
