// A Coder that works by running steps over batches. A back end supplies the memory and the running.
#pragma once

#include <cfenv>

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

class Engine : public Coder {
 public:
  std::vector<EncodedBrick> encode(std::span<const EncodeJob> bricks,
                                   const EncodeSettings& settings) override;
  std::vector<PlacedBrick> encode_into(std::span<const EncodeJob> bricks,
                                       const EncodeSettings& settings,
                                       std::span<std::byte> room) override;

  // The last two are in the host's memory.
  enum Area : uint8_t { kRecords, kPool, kBytes, kHostRecords, kHostBytes, kAreas };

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

 protected:
  // For bricks of blocks, of the current format. Returns the fault of each, or null. With
  // `is_checked`, their checksums are known to be right.
  std::vector<const char*> decode_by_steps(std::span<const DecodeJob> bricks, bool is_checked);

 private:
  template <class Deliver>
  void encode_batches(std::span<const EncodeJob> bricks, const EncodeSettings& settings,
                      Deliver deliver);

  double pool_growth_ = 1;  // by which the estimates of this engine's pools have fallen short
};

}  // namespace cubelet
