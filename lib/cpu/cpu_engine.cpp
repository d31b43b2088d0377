#include "cpu/cpu_engine.hpp"

#include "cpu/kernels.hpp"

namespace cubelet::cpu {
namespace {

void add_parts(Gram& gram, const GramParts& parts) {
  for (const auto& group : parts.products) {
    for (int i = 0; i < kEdge; ++i) {
      for (int j = 0; j <= i; ++j) gram.products[i][j] += group[i][j];
    }
  }
  gram.lines += parts.lines;
  gram.noise += parts.noise;
}

class Engine final : public BlockEngine {
 public:
  std::span<const BlockSurvey> survey(std::span<const View> blocks,
                                      const MissingRule& rule) override {
    surveys_.clear();
    for (const View& block : blocks) surveys_.push_back(cpu::survey(block, rule));
    return surveys_;
  }

  std::span<const KeyRange> keys_between(std::span<const View> blocks, const MissingRule& rule,
                                         KeyRange outer) override {
    ranges_.clear();
    for (const View& block : blocks) ranges_.push_back(cpu::keys_between(block, rule, outer));
    return ranges_;
  }

  std::span<const Gram> sample(const Batch& batch, std::span<const int> targets,
                               int gram_count) override {
    grams_.assign(gram_count, {});
    parts_.resize(3);
    auto target = targets.begin();
    for (const BlockJob& job : batch.jobs) {
      cpu::sample(workspace_, batch, job, parts_.data());
      for (const GramParts& parts : parts_) add_parts(grams_[*target++], parts);
    }
    return grams_;
  }

  CodedBlocks encode(const Batch& batch) override {
    workspace_.arena.set_size(0);
    codes_.clear();
    for (const BlockJob& job : batch.jobs)
      cpu::encode(workspace_, batch, job, codes_.emplace_back());
    return {codes_, workspace_.arena.data()};
  }

  void decode(const Batch& batch, std::span<const BlockCode> codes, ByteSpan pieces) override {
    for (size_t i = 0; i < codes.size(); ++i) {
      cpu::decode(workspace_, batch, batch.jobs[i], codes[i], pieces.data());
    }
  }

  std::span<std::byte> staging(size_t size_bytes) override {
    staging_.set_size(0);
    staging_.allocate(size_bytes);
    return {staging_.data(), size_bytes};
  }

  void copy(const View& from, const View& to) override { copy_view(from, to); }

 private:
  Workspace workspace_;
  std::vector<BlockSurvey> surveys_;
  std::vector<KeyRange> ranges_;
  std::vector<GramParts> parts_;
  std::vector<Gram> grams_;
  std::vector<BlockCode> codes_;
  Arena staging_;
};

}  // namespace

std::unique_ptr<BlockEngine> make_engine() { return std::make_unique<Engine>(); }

void copy_view(const View& from, const View& to) {
  const size_t row_bytes = static_cast<size_t>(from.shape.x) * size_of(from.type);
  for (int z = 0; z < from.shape.z; ++z) {
    for (int y = 0; y < from.shape.y; ++y) {
      std::memcpy(to.window({z, y, 0}, {}).data, from.window({z, y, 0}, {}).data, row_bytes);
    }
  }
}

}  // namespace cubelet::cpu
