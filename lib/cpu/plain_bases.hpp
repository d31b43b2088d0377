// The DCT bases of a volume of floats, for timing and testing the tensor transform alone.
#pragma once

#include "base/bytes.hpp"
#include "codec/blocks/block.hpp"

namespace cubelet::cpu {

class PlainBases {
 public:
  explicit PlainBases(const View& values);

  [[nodiscard]] ByteSpan bytes() const { return std::as_bytes(std::span(memory_)); }
  // For bytes(), or a copy that is aligned as they are.
  [[nodiscard]] Model model(const std::byte* copy) const;

 private:
  std::vector<Basis<double>> memory_;
  Model model_;
};

}  // namespace cubelet::cpu
