// A Coder that works by running steps over batches. A back end supplies the memory and the running.
#pragma once

#include <cfenv>
#include <functional>

#include "codec/blocks/body/batch.hpp"
#include "codec/blocks/body/step.hpp"
#include "codec/coder.hpp"

namespace cubelet {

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

namespace turbo {
class TurboPlan;
struct TurboRules;
}  // namespace turbo

// A brick of a batch that may be smaller as a pyramid.
struct Hopeful {
  size_t index;
  double least_saving;  // as a share of its bytes
};

class Engine : public Coder {
 public:
  std::vector<EncodedBrick> encode(std::span<const EncodeJob> bricks,
                                   const EncodeSettings& settings) override;
  std::vector<PlacedBrick> encode_into(std::span<const EncodeJob> bricks,
                                       const EncodeSettings& settings,
                                       std::span<std::byte> room) override;
  std::vector<uint64_t> estimate_sizes(std::span<const EncodeJob> bricks,
                                       const EncodeSettings& settings) override;

  // The last three are in the host's memory, and steps do not reach the last.
  enum Area : uint8_t {
    kRecords,
    kPool,
    kBytes,
    kAsideBytes,
    kHostRecords,
    kHostBytes,
    kVerbatim,
    kAreas
  };

  [[nodiscard]] virtual bool is_gpu() const = 0;
  // An area's content is lost when it grows.
  virtual std::byte* reserve(Area area, size_t size_bytes) = 0;
  // Whether steps can read and write these bytes where they lie.
  [[nodiscard]] virtual bool reaches(const std::byte* bytes) const = 0;
  // About the most memory that a batch of several bricks should take for its pool.
  [[nodiscard]] virtual uint64_t pool_budget() const = 0;
  // These two queue their work. A step does nothing once the batch's pool is spent.
  virtual void transfer(const void* from, void* to, size_t size_bytes) = 0;
  virtual void run(std::span<const Step> steps, const Batch& batch) = 0;
  virtual void finish() = 0;
  // As finish, but on a caller's stream the last run's steps and what follows them may go on.
  virtual void leave_running() { finish(); }

 protected:
  // Puts turbo bricks end to end in memory that steps reach, aligned to 4. Returns nothing if
  // they do not fit.
  virtual std::optional<std::vector<PlacedBrick>> encode_turbo(
      std::span<const turbo::TurboPlan> plans, const turbo::TurboRules& rules,
      std::span<std::byte> room) = 0;

  // For bricks of blocks or for pyramids, of the current format. Returns the fault of each, or
  // null. With `is_checked`, their checksums are known to be right.
  std::vector<const char*> decode_by_steps(std::span<const DecodeJob> bricks, Body body,
                                           bool is_checked);

 private:
  // Gets bricks that lie end to end in the engine's memory, until its next work is queued.
  using Take = std::function<void(const std::byte* bytes, std::span<const PlacedBrick> bricks)>;

  void encode_in_turn(std::span<const EncodeJob> bricks, const EncodeSettings& settings,
                      const Take& take);
  void take_the_smaller(std::span<const EncodeJob> bricks, const EncodeSettings& settings,
                        const std::byte* bytes, std::span<const PlacedBrick> turbo_bricks,
                        const Take& take);
  void encode_by_steps(std::span<const EncodeJob> bricks, const EncodeSettings& settings,
                       const Take& take);
  std::vector<PlacedBrick> encode_by_steps_into(std::span<const EncodeJob> bricks,
                                                const EncodeSettings& settings,
                                                std::span<std::byte> room);
  template <class Place>
  void encode_batches(std::span<const EncodeJob> bricks, const EncodeSettings& settings,
                      Place place, const Take& take);
  // `made` lie at `bytes`. Those that are `hopeful` are encoded again, as pyramids.
  void take_pyramids(std::span<const EncodeJob> bricks, const EncodeSettings& settings,
                     const std::byte* bytes, std::span<const PlacedBrick> made,
                     std::span<const Hopeful> hopeful, const Take& take);

  double pool_growth_ = 1;  // by which the estimates of its last pools have fallen short
};

}  // namespace cubelet
