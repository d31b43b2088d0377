// The loops and reductions of codec/blocks/team.hpp for a team of one thread. They and the stages
// in lib/codec are plain code, which takes on an instruction set by being inlined into an entry
// point. There the compiler turns each innermost loop into SIMD code.
#pragma once

#include "codec/blocks/team.hpp"
#include "cpu/entry_point.hpp"

// For a loop that is not worth the time that turning it into SIMD code takes to build.
#define CUBELET_SCALAR asm volatile("")

namespace cubelet::cpu {

// The set bits of up to a plane's rows. A loop over each row's few bits would end at a place that
// the processor cannot foresee, so they are listed first, with few branches.
class Places {
 public:
  Places(int row_count, const uint32_t* rows) {
    uint32_t any = 0;
    for (int y = 0; y < row_count; ++y) any |= rows[y];
    for (int y = 0; y < row_count && any != 0; ++y) {
      uint64_t left = rows[y];
      uint16_t* next = places_ + count_;
      count_ += count_ones(left);
      do {
        CUBELET_UNROLL
        for (int i = 0; i < kAtOnce; ++i, left &= left - 1) {
          *next++ = static_cast<uint16_t>(y * kEdge + trailing_zeros(left | uint64_t{1} << 63));
        }
      } while (left != 0);
    }
  }

  [[nodiscard]] const uint16_t* begin() const { return places_; }
  [[nodiscard]] const uint16_t* end() const { return places_ + count_; }

 private:
  static constexpr int kAtOnce = 4;

  uint16_t places_[kBlockRows + kAtOnce];
  int count_ = 0;
};

struct CpuLoops {
  static constexpr bool kSolo = true;

  template <class Body>
  static void lanes(int count, Body body) {
    CUBELET_INDEPENDENT
    for (int x = 0; x < count; ++x) body(x);
  }
  // As lanes. A block's whole row becomes a few vectors, with no loop round them.
  template <class Body>
  static void row(int length, Body body) {
    length == kEdge ? lanes(kEdge, body) : lanes(length, body);
  }
  template <class Body>
  static void items(int count, Body body) {
    lanes(count, body);
  }
  template <class Body>
  static void few(int count, Body body) {
    lanes(count, body);
  }
  template <class Body>
  static void tasks(int count, Body body) {
    for (int i = 0; i < count; ++i) {
      CUBELET_SCALAR;
      body(i);
    }
  }
  template <class Body>
  static void rows(int count, Body body) {
    tasks(count, body);
  }
  template <class Body>
  static void spread(int count, Body body) {
    tasks(count, body);
  }
  template <class Body>
  static void each(Shape shape, Body body) {
    rows(shape.z, [&](int z) {
      rows(shape.y, [&](int y) { lanes(shape.x, [&](int x) { body(z, y, x); }); });
    });
  }
  template <class Body>
  static void each(View values, Body body) {
    rows(values.shape.z,
         [&](int z) { stored_plane(values, z, [&](int y, int x) { body(z, y, x); }); });
  }
  template <class Body>
  static void each_packed(Shape shape, Body body) {
    each(shape, body);
  }
  template <class Fetch, class Use>
  static void map(Shape shape, Fetch fetch, Use use) {
    each(shape, [&](int z, int y, int x) { use(z, y, x, fetch(z, y, x)); });
  }
  // A plane's values are joined, since a loop that reduces them would fold its vectors after each
  // row.
  template <class Fetch, class Use>
  static void map(View values, Fetch fetch, Use use) {
    const int length = values.shape.x;
    rows(values.shape.z, [&](int z) {
      alignas(64) decltype(fetch(0, 0, 0)) joined[kBlockRows];
      stored_plane(values, z, [&](int y, int x) { joined[y * length + x] = fetch(z, y, x); });
      lanes(values.shape.y * length, [&](int i) { use(z, i / length, i % length, joined[i]); });
    });
  }
  template <class Fetch, class Use>
  static void plane(View values, int z, Fetch fetch, Use use) {
    stored_plane(values, z, [&](int y, int x) { use(y, x, fetch(y, x)); });
  }
  template <class Body>
  static void marked_in_plane(int count, uint32_t* marks, const uint32_t* hidden, Body body) {
    lanes(count, [=](int y) { marks[y] &= ~hidden[y]; });
    for (const int place : Places(count, marks)) body(place >> 5, place & 31);
  }
  template <class Body>
  static void marked(const uint32_t* marks, Body body) {
    for (int row = 0; row < kBlockRows; ++row) {
      for (uint32_t left = marks[row]; left != 0; left &= left - 1)
        body(row * kEdge + trailing_zeros(left));
    }
  }
  template <class Size, class Use>
  static int scan(int count, Size size, Use use) {
    int total = 0;
    tasks(count, [&](int i) {
      const int own = size(i);
      use(i, total, own);
      total += own;
    });
    return total;
  }
  template <class Size, class Use>
  static int scan_lanes(int count, Size size, Use use) {
    return scan(count, size, [&](int i, int before, int) { use(i, before); });
  }
  template <class Describe>
  static void copy_all(int count, Describe describe) {
    for (int i = 0; i < count; ++i) {
      const Move move = describe(i);
      if (move.from.size > 0) std::memcpy(move.to, move.from.data, move.from.size);
    }
  }
  template <class Body>
  static void once(Body body) {
    body();
  }
  template <class... Bodies>
  static void single_thread_tasks(Bodies... bodies) {
    (bodies(), ...);
  }
  template <class Body>
  static auto share(Body body) {
    return body();
  }
  static void wait() {}
  template <class Body>
  void closely(Body body) {
    body(*this);
  }

  template <class T>
  static T sum(T value) {
    return value;
  }
  template <class T>
  static T least(T value) {
    return value;
  }
  template <class T>
  static T most(T value) {
    return value;
  }
  template <class T>
  static T any_bits(T value) {
    return value;
  }
  template <class T>
  static T sum_of_lanes(T value) {
    return value;
  }
  template <class T>
  static T least_of_lanes(T value) {
    return value;
  }
  static bool is_first_lane() { return true; }

 private:
  // A block's rows are too short and too far apart for the processor to fetch ahead by itself.
  template <class Body>
  static void stored_plane(View values, int z, Body body) {
    constexpr int kLineBytes = 64;
    const int64_t value_bytes = size_of(values.type);
    const int64_t last = values.shape.x * value_bytes - 1;
    const std::byte* ahead = values.window({min(z + 1, values.shape.z - 1), 0, 0}, {}).data;
    rows(values.shape.y, [&](int y) {
      const std::byte* row = ahead + y * values.row_pitch * value_bytes;
      __builtin_prefetch(row, 0, 2);
      __builtin_prefetch(row + min<int64_t>(kLineBytes, last), 0, 2);
      __builtin_prefetch(row + last, 0, 2);
      lanes(values.shape.x, [&](int x) { body(y, x); });
    });
  }
};

}  // namespace cubelet::cpu
