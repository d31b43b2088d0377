// The loops and reductions of core/team.hpp for a team of one thread. They and the stages in
// lib/core are plain code, which takes on an instruction set by being inlined into an entry point.
// There the compiler turns each innermost loop into SIMD code.
#pragma once

#include <utility>

#include "core/block.hpp"

#ifdef __clang__
#define CUBELET_INDEPENDENT
#else
#define CUBELET_INDEPENDENT _Pragma("GCC ivdep")
#endif
#define CUBELET_ENTRY_POINT __attribute__((flatten, noinline))

namespace cubelet::cpu {

struct Loops {
  template <class Body>
  static void lanes(int count, Body body) {
    CUBELET_INDEPENDENT
    for (int x = 0; x < count; ++x) body(x);
  }
  template <class Body>
  static void items(int count, Body body) {
    lanes(count, body);
  }
  template <class Body>
  static void rows(int count, Body body) {
    for (int row = 0; row < count; ++row) body(row);
  }
  template <class Body>
  static void each(Shape shape, Body body) {
    for (int z = 0; z < shape.z; ++z) {
      for (int y = 0; y < shape.y; ++y) lanes(shape.x, [&](int x) { body(z, y, x); });
    }
  }
  template <class Body>
  static void each(View values, Body body) {
    stored_rows(values,
                [&](int z, int y) { lanes(values.shape.x, [&](int x) { body(z, y, x); }); });
  }
  template <class Where, class Fetch, class Use>
  static void map(Where where, Fetch fetch, Use use) {
    each(where, [&](int z, int y, int x) { use(z, y, x, fetch(z, y, x)); });
  }
  template <class Fetch, class Test>
  static void mark(View values, Fetch fetch, Test test, uint32_t* first, uint32_t* second) {
    stored_rows(values, [&](int z, int y) {
      uint32_t ones = 0;
      uint32_t twos = 0;
      lanes(values.shape.x, [&](int x) {
        const uint32_t marks = test(z, y, x, fetch(z, y, x));
        ones |= (marks & 1) << x;
        twos |= (marks >> 1) << x;
      });
      first[z * kEdge + y] = ones;
      second[z * kEdge + y] = twos;
    });
  }
  // A loop over each row's few bits would end at a place that the processor cannot foresee, so the
  // positions of several planes are listed first, with few branches.
  template <class Body>
  static void numbered(const uint32_t* rows, Body body) {
    constexpr int kListRows = 4 * kEdge;
    constexpr int kAtOnce = 4;
    uint16_t positions[kListRows * kEdge + kAtOnce];
    int number = 0;
    for (int first = 0; first < kBlockRows; first += kListRows) {
      uint16_t* end = positions;
      for (int row = first; row < first + kListRows; row += 2) {
        uint64_t left = rows[row] | uint64_t{rows[row + 1]} << 32;
        uint16_t* next = std::exchange(end, end + count_ones(left));
        do {
          CUBELET_UNROLL
          for (int i = 0; i < kAtOnce; ++i, left &= left - 1) {
            *next++ = static_cast<uint16_t>(row * kEdge + trailing_zeros(left | uint64_t{1} << 63));
          }
        } while (left != 0);
      }
      for (const uint16_t* next = positions; next < end; ++next) body(number++, *next);
    }
  }
  template <class Body>
  static void marked(const uint32_t* rows, Body body) {
    numbered(rows, [&](int, int position) { body(position); });
  }
  template <class Body>
  static void once(Body body) {
    body();
  }
  static void wait() {}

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
  static int row_sum(int value) { return value; }
  static bool is_first_lane() { return true; }

 private:
  // A block's rows are too short and too far apart for the processor to fetch ahead by itself.
  template <class Body>
  static void stored_rows(View values, Body body) {
    constexpr int kLineBytes = 64;
    const int64_t value_bytes = size_of(values.type);
    const int64_t last = values.shape.x * value_bytes - 1;
    for (int z = 0; z < values.shape.z; ++z) {
      const std::byte* ahead = values.window({min(z + 1, values.shape.z - 1), 0, 0}, {}).data;
      for (int y = 0; y < values.shape.y; ++y) {
        const std::byte* row = ahead + y * values.row_pitch * value_bytes;
        __builtin_prefetch(row, 0, 2);
        __builtin_prefetch(row + min<int64_t>(kLineBytes, last), 0, 2);
        __builtin_prefetch(row + last, 0, 2);
        body(z, y);
      }
    }
  }
};

}  // namespace cubelet::cpu
