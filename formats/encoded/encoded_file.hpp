// A file that holds what `encode` gave, in Python or in C.
#pragma once

#include "api/cubelet.hpp"
#include "formats/array/bound.hpp"
#include "formats/array/brick_array.hpp"
#include "formats/io/file.hpp"
#include "pipeline/container.hpp"

namespace cubelet::formats {

// The values, or a masked array's mask. Booleans count as uint8.
class EncodedArray {
 public:
  // The bytes must outlive this. `own_shape` is the envelope's, if there is one. Throws Error.
  EncodedArray(std::string its_name, ByteSpan bytes, const std::optional<Dims>& own_shape,
               bool complex);

  // This and the codec must outlive the result.
  [[nodiscard]] std::unique_ptr<BrickArray> open(const Codec& codec) const;
  [[nodiscard]] Dims chunk() const;
  // In C order. The region is as for Damage.
  void for_each_brick(const std::function<void(ByteSpan brick, const Slab& region)>& visit) const;
  // What the bricks say of themselves. Nothing for a PSNR or a ratio, whose errors they do not.
  [[nodiscard]] std::optional<Guarantee> guarantee() const;

  std::string name;
  Element element;
  Dims shape;
  uint64_t stored_bytes;

 private:
  class Decoder;

  // The codec's axes are those of the coded shape, in which the array's leading axes are joined.
  [[nodiscard]] size_t joined_axes() const { return std::max<size_t>(shape.size(), kRank) - 3; }
  [[nodiscard]] Dims in_coded_order(const Index& each) const;
  // The smallest that hold each other.
  [[nodiscard]] Slab slab_around(const Box& box) const;
  [[nodiscard]] Box box_around(const Slab& slab) const;

  pipeline::ContainerReader container_;
};

class EncodedFile {
 public:
  // Checks the headers and the indices of bricks. Throws Error.
  explicit EncodedFile(const File& file);

  [[nodiscard]] const std::vector<EncodedArray>& arrays() const { return arrays_; }

 private:
  std::shared_ptr<void> mapping_;
  std::vector<EncodedArray> arrays_;
};

}  // namespace cubelet::formats
