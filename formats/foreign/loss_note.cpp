#include "formats/foreign/loss_note.hpp"

#include <bit>
#include <cmath>

#include "base/bytes.hpp"
#include "formats/io/extended_attributes.hpp"

namespace cubelet {

void attach_losses(const File& file, const std::vector<Loss>& losses) {
  if (std::ranges::none_of(losses, [](const Loss& loss) { return loss.limit > 0; })) return;
  Bytes bytes;
  put_fixed(bytes, content_hash(file), sizeof(uint64_t));
  for (const auto& [limit, pointwise] : losses) {
    put_fixed(bytes, std::bit_cast<uint64_t>(pointwise ? -limit : limit), sizeof limit);
  }
  set_extended_attribute(file, kLossAttribute,
                         {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

std::vector<Loss> attached_losses(const std::string& path, const File& file, size_t array_count) {
  const std::string note = extended_attribute(path, kLossAttribute).value_or("");
  ByteReader words(std::as_bytes(std::span(note)));
  if (note.size() != (1 + array_count) * sizeof(uint64_t) ||
      words.fixed(sizeof(uint64_t)) != content_hash(file)) {
    return {};
  }
  std::vector<Loss> losses;
  while (!words.at_end()) {
    const auto number = std::bit_cast<double>(words.fixed(sizeof(double)));
    losses.push_back({std::isfinite(number) ? std::abs(number) : 0, number < 0});
  }
  return losses;
}

}  // namespace cubelet
