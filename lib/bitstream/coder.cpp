// The Coder that every back end shares, over its own BlockEngine.
#include <algorithm>
#include <cfenv>

#include "bitstream/brick_decoder.hpp"
#include "bitstream/brick_encoder.hpp"

namespace cubelet {
namespace {

// The program around us may flush subnormals to zero or round another way, and bits would differ.
class StandardArithmetic {
 public:
  StandardArithmetic() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  StandardArithmetic(const StandardArithmetic&) = delete;
  StandardArithmetic& operator=(const StandardArithmetic&) = delete;
  ~StandardArithmetic() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
};

// The two lowest and two highest distinct values of a few.
Extremes extremes_of(Type type, uint64_t present_count, std::vector<uint64_t> keys) {
  std::ranges::sort(keys);
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
  const size_t last = keys.size() - 1;
  const size_t step = std::min<size_t>(last, 1);
  return {present_count, bits_of_key(type, keys[0]), bits_of_key(type, keys[last]),
          bits_of_key(type, keys[step]), bits_of_key(type, keys[last - step])};
}

class BrickCoder final : public Coder {
 public:
  explicit BrickCoder(std::unique_ptr<BlockEngine> engine)
      : engine_(std::move(engine)), encoder_(*engine_), decoder_(*engine_) {}

  std::vector<EncodedBrick> encode(std::span<const EncodeJob> bricks,
                                   const EncodeSettings& settings) override {
    const StandardArithmetic standard;
    std::vector<View> views;
    for (const EncodeJob& brick : bricks) views.push_back(brick.values);
    return encoder_.encode(views, settings);
  }

  void decode(std::span<DecodeJob> jobs) override {
    const StandardArithmetic standard;
    decoder_.decode(jobs);
  }

  Extremes scan(const View& values, const Fills& fills) override {
    const BlockGrid grid(values.shape);
    std::vector<View> blocks;
    for (int64_t i = 0; i < grid.count(); ++i) blocks.push_back(grid.block(values, i));
    const MissingRule rule{fills};
    const std::span<const BlockSurvey> surveys = engine_->survey(blocks, rule);
    uint64_t present_count = 0;
    std::vector<uint64_t> keys;
    std::vector<View> present;
    for (size_t i = 0; i < blocks.size(); ++i) {
      const int64_t count = blocks[i].shape.count() - surveys[i].missing_count;
      if (count == 0) continue;
      present_count += count;
      present.push_back(blocks[i]);
      keys.insert(keys.end(), {surveys[i].lowest_key, surveys[i].highest_key});
    }
    if (present_count == 0) return {};

    // Only a block that holds an extreme can hide the runner-up.
    const auto [lowest, highest] = std::ranges::minmax(keys);
    blocks.clear();
    for (size_t i = 0; i < present.size(); ++i) {
      const bool extreme = keys[2 * i] == lowest || keys[2 * i + 1] == highest;
      if (extreme && keys[2 * i] != keys[2 * i + 1]) blocks.push_back(present[i]);
    }
    for (const KeyRange& inner : engine_->keys_between(blocks, rule, {lowest, highest})) {
      if (inner.lowest <= inner.highest) keys.insert(keys.end(), {inner.lowest, inner.highest});
    }
    return extremes_of(values.type, present_count, std::move(keys));
  }

  std::span<std::byte> staging(size_t size_bytes) override { return engine_->staging(size_bytes); }
  void copy(const View& from, const View& to) override { engine_->copy(from, to); }

 private:
  std::unique_ptr<BlockEngine> engine_;
  BrickEncoder encoder_;
  BrickDecoder decoder_;
};

}  // namespace

Extremes merge(Type type, const Extremes& a, const Extremes& b) {
  if (a.present_count == 0 || b.present_count == 0) return a.present_count == 0 ? b : a;
  std::vector<uint64_t> keys{a.lowest, a.second_lowest, a.second_highest, a.highest,
                             b.lowest, b.second_lowest, b.second_highest, b.highest};
  for (uint64_t& key : keys) key = key_of(type, key);
  return extremes_of(type, a.present_count + b.present_count, std::move(keys));
}

std::unique_ptr<Coder> make_coder(std::unique_ptr<BlockEngine> engine) {
  return std::make_unique<BrickCoder>(std::move(engine));
}

}  // namespace cubelet
