// The working memory of the coders that run on a context's threads. Most bricks need little, and a
// few need five times as much, which is known only when they are half done. So each call borrows
// what it needs as it goes, and waits while others have all there is.
#pragma once

#include <array>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

namespace cubelet::cpu {

class ScratchStore {
  // By their sizes. A node travels with its memory, so that giving that back cannot fail.
  using Buffers = std::multimap<uint64_t, std::unique_ptr<std::byte[]>>;

 public:
  // Each is for one purpose, and so its buffers are alike in size.
  static constexpr size_t kAreas = 7;

  explicit ScratchStore(uint64_t allowance_bytes = UINT64_MAX >> 16)
      : allowance_bytes_(allowance_bytes) {}

  // Counts memory that is held outside the store, for as long as this lives. Work that `is_apart`
  // has an allowance to itself, and all other work shares one.
  class Claim {
   public:
    Claim(ScratchStore& store, uint64_t size_bytes, bool is_apart);
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim();

   private:
    ScratchStore& store_;
    uint64_t size_bytes_;
    bool is_apart_;
  };

  // The areas of one call to a coder, which must wait for nothing else while it has them.
  class Loan {
   public:
    explicit Loan(ScratchStore& store) : store_(store) {}
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan();

    // Aligned for any record. It stays where it is unless it must grow. If every call is waiting,
    // one gets its memory whatever the allowance.
    std::byte* reserve(size_t area, size_t size_bytes);

   private:
    ScratchStore& store_;
    std::array<Buffers::node_type, kAreas> areas_;
    bool has_begun_ = false;
  };

  // What it has allocated, lent or not.
  [[nodiscard]] uint64_t size_bytes() const;

 private:
  [[nodiscard]] uint64_t limit_bytes() const;
  Buffers::node_type take(size_t area, uint64_t size_bytes, bool may_overdraw);
  void put_back(size_t area, Buffers::node_type buffer);
  void free_one(Buffers& idle, Buffers::iterator buffer);
  void make_room(uint64_t size_bytes);

  uint64_t allowance_bytes_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::array<Buffers, kAreas> idle_;
  uint64_t idle_bytes_ = 0;
  uint64_t lent_bytes_ = 0;
  uint64_t claimed_bytes_ = 0;
  int apart_count_ = 0;
  // Of the calls that have begun.
  int working_count_ = 0;
  int waiting_count_ = 0;
};

}  // namespace cubelet::cpu
