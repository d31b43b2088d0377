#include "codec/v1/v1_decoder.hpp"

#include "codec/v1/v1_cells.hpp"
#include "codec/v1/v1_outliers.hpp"
#include "codec/v1/v1_transforms.hpp"
#include "codec/v1/v1_values.hpp"

namespace cubelet::v1 {
namespace {

// The members are in the order of the format.
class BodySections {
 public:
  BodySections(ByteReader& body, const Outline& outline, int64_t value_count, SectionReader& reader)
      : outline_(outline),
        cells_(body, outline.blocks, reader),
        outliers_(body, value_count, reader),
        masks_(body, outline.blocks, &V1Block::masked, reader),
        negatives_(body, outline.blocks, &V1Block::signs, reader) {}

  // All but the constant blocks.
  template <class Real>
  void decode(const View& target) {
    const std::vector<Synthesis<Real>> bases(outline_.rotations.begin(), outline_.rotations.end());
    const auto tile = std::make_unique<V1Tile<Real>>();
    for (const V1Block& block : outline_.blocks) {
      if (block.mode == V1Mode::kConstant) continue;
      const View values = target.window(block.corner, block.shape);
      if (block.masked) masks_.take(block.shape, tile->missing);
      if (block.signs) negatives_.take(block.shape, tile->negative);
      cells_.unpack(block, tile->codes);
      reconstruct_tile(block, bases.data(), *tile);
      outliers_.correct(block, tile->work);
      store_tile(block, outline_.scale, *tile, values);
      if (block.masked) store_pattern(block.pattern, &tile->missing, values);
      outliers_.write_exact_values(block, values);
    }
    require(cells_.at_end(), "it has codes that no block uses");
    require(outliers_.at_end(), "it has outliers that no block uses");
  }

 private:
  const Outline& outline_;
  CellSections cells_;
  OutlierSections outliers_;
  BitSection masks_, negatives_;
};

}  // namespace

void decode_blocks(const BrickHeader& header, ByteReader body, const View& host_target) {
  Outline outline = read_outline(header, body);
  bool all_constant = true;
  for (const V1Block& block : outline.blocks) {
    if (block.mode == V1Mode::kConstant) {
      store_pattern(block.pattern, nullptr, host_target.window(block.corner, block.shape));
    } else {
      all_constant = false;
    }
  }
  if (!all_constant) {
    SectionReader reader;
    if (outline.has_class_lists) read_class_lists(body, outline, reader);
    BodySections sections(body, outline, header.shape.count(), reader);
    if (outline.scale.wide) {
      sections.decode<double>(host_target);
    } else {
      sections.decode<float>(host_target);
    }
  }
  require(body.at_end(), "it goes on past its last section");
}

std::array<uint64_t, 6> count_blocks_by_mode(const BrickHeader& header, ByteReader body) {
  std::array<uint64_t, 6> counts{};
  const Outline outline = read_outline(header, body);
  for (const V1Block& block : outline.blocks) ++counts[static_cast<size_t>(block.mode)];
  return counts;
}

}  // namespace cubelet::v1
