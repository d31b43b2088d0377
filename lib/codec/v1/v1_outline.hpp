// The start of a body: the scale, and the side information on blocks and bases.
#pragma once

#include "codec/brick.hpp"
#include "codec/v1/v1_basis.hpp"

namespace cubelet::v1 {

struct Outline {
  V1Scale scale;
  bool has_class_lists = false;  // so the blocks' classes are still to be read
  std::vector<V1Block> blocks;
  std::array<V1Rotation, kBasisSlots> rotations;
};

Outline read_outline(const BrickHeader& header, ByteReader& body);

}  // namespace cubelet::v1
