// Fields of bits, low bit first, for the host and the device. A writer and a reader have the same
// calls, each of which returns its field's value, so that one function describes a layout for both.
#pragma once

#include "codec/blocks/pool.hpp"

namespace cubelet {

// The caller gives it room enough. With no memory, it only counts.
class BitWriter {
 public:
  static constexpr bool kReads = false;

  CUBELET_HOST_DEVICE explicit BitWriter(uint8_t* bytes) : bytes_(bytes) {}

  CUBELET_HOST_DEVICE uint64_t bits(uint64_t value, int width) {
    value = low_bits(value, width);
    pending_ |= value << fill_;
    if (fill_ + width >= 64) {
      put(8);
      pending_ = fill_ == 0 ? 0 : value >> (64 - fill_);
    }
    fill_ = (fill_ + width) & 63;
    return value;
  }
  // That many zeros, and then a one unless it is `limit`.
  CUBELET_HOST_DEVICE int run(int count, int limit) {
    bits(count < limit ? 1U << count : 0, min(count + 1, limit));
    return count;
  }
  CUBELET_HOST_DEVICE void check(bool /*condition*/, const char* /*cause*/) {}

  [[nodiscard]] CUBELET_HOST_DEVICE uint32_t bit_count() const { return 8 * size_ + fill_; }
  // Pads the last byte with zeros.
  CUBELET_HOST_DEVICE Span finish() {
    put(divide_up(fill_, 8));
    pending_ = fill_ = 0;
    return {bytes_, size_};
  }

 private:
  CUBELET_HOST_DEVICE void put(int count) {
    for (int i = 0; i < count && bytes_ != nullptr; ++i) {
      bytes_[size_ + i] = static_cast<uint8_t>(pending_ >> 8 * i);
    }
    size_ += count;
  }

  uint8_t* bytes_;
  uint32_t size_ = 0;
  uint64_t pending_ = 0;
  int fill_ = 0;
};

// A writer that does nothing, for bringing the state of a code up to date.
struct BitSkipper {
  static constexpr bool kReads = false;

  CUBELET_HOST_DEVICE static uint64_t bits(uint64_t value, int width) {
    return low_bits(value, width);
  }
  CUBELET_HOST_DEVICE static int run(int count, int /*limit*/) { return count; }
  CUBELET_HOST_DEVICE static void check(bool /*condition*/, const char* /*cause*/) {}
};

// Writes items side by side, with write(i, BitWriter&), and joins their bits in `result`. None
// needs more than `most_bytes`.
template <class Team, class Write>
CUBELET_HOST_DEVICE void write_items(Team& team, const Pool& pool, int count, uint64_t most_bytes,
                                     Span& result, Write write) {
  const uint64_t pitch = divide_up<uint64_t>(most_bytes, 8) + 1;  // in words; a size comes first
  auto* items = pool.take_for<uint64_t>(team, count * pitch);
  if (items == nullptr) return;
  const auto bytes_of = [=](int i) { return reinterpret_cast<uint8_t*>(items + i * pitch + 1); };
  uint32_t total = 0;
  team.tasks(count, [&](int i) {
    BitWriter out(bytes_of(i));
    write(i, out);
    items[i * pitch] = out.bit_count();
    total += out.bit_count();
    out.finish();
  });
  uint32_t* fields = take_fields(team, pool, team.sum(total), result);
  if (fields == nullptr) return;
  team.scan(
      count, [=](int i) { return static_cast<int>(items[i * pitch]); },
      [=](int i, int before, int size) {
        for (int at = 0; at < size; at += 64)
          put_field(fields, before + at, get_field(bytes_of(i), at, min(size - at, 64)));
      });
}

// Eight bytes past the end of its span must be readable. After a fault, it reads zeros.
class BitReader {
 public:
  static constexpr bool kReads = true;

  CUBELET_HOST_DEVICE BitReader(const uint8_t* bytes, uint64_t size)
      : bytes_(bytes), end_(8 * size) {}
  CUBELET_HOST_DEVICE explicit BitReader(Span span) : BitReader(span.data, span.size) {}

  CUBELET_HOST_DEVICE uint64_t bits(uint64_t /*unknown*/, int width) {
    if (width > held_) {
      refill();
      check(width <= held_, "a part of it ends early");
      if (fault_ != nullptr) return 0;
    }
    const uint64_t value = low_bits(window_, width);
    window_ = width < 64 ? window_ >> width : 0;
    held_ -= width;
    return value;
  }
  CUBELET_HOST_DEVICE int run(int /*unknown*/, int limit) {
    if (limit > held_) refill();
    const int count = trailing_zeros(static_cast<uint32_t>(window_) | 1U << limit);
    const int width = min(count + 1, limit);
    check(width <= held_, "a part of it ends early");
    if (fault_ != nullptr) return 0;
    window_ >>= width;
    held_ -= width;
    return count;
  }
  // A run that is under `limit` and then `width` bits, as one number. If that is not short, or the
  // bytes end first, it reads nothing and returns false. It is for speed: a GPU's branches are
  // slow.
  CUBELET_HOST_DEVICE bool short_rice(int limit, int width, uint64_t& value) {
    if (held_ < 32) refill();
    const auto word = static_cast<uint32_t>(window_);
    const int count = trailing_zeros(word | 1U << limit);
    const int length = count + 1 + width;
    if (count == limit || length > min(held_, 32)) return false;
    value = static_cast<uint32_t>(count) << width | (word >> (count + 1) & ((1U << width) - 1));
    window_ >>= length;
    held_ -= length;
    return true;
  }
  CUBELET_HOST_DEVICE void align() { move_to(8 * used_bytes()); }
  // At a whole byte.
  CUBELET_HOST_DEVICE Span bytes(uint64_t count) {
    check(count <= rest_bytes() && count <= UINT32_MAX, "a part of it ends early");
    if (fault_ != nullptr) return {};
    const Span span{const_cast<uint8_t*>(bytes_) + (at() >> 3), static_cast<uint32_t>(count)};
    move_to(at() + 8 * count);
    return span;
  }
  CUBELET_HOST_DEVICE void check(bool condition, const char* cause) {
    if (condition || fault_ != nullptr) return;
    fault_ = cause;
    move_to(end_);
  }
  CUBELET_HOST_DEVICE void check_end() {
    check(end_ - at() < 8, "a part of it has bytes to spare");
  }

  [[nodiscard]] CUBELET_HOST_DEVICE const char* fault() const { return fault_; }
  [[nodiscard]] CUBELET_HOST_DEVICE uint64_t used_bytes() const { return (at() + 7) >> 3; }
  [[nodiscard]] CUBELET_HOST_DEVICE uint64_t rest_bytes() const { return (end_ - at()) >> 3; }

 private:
  [[nodiscard]] CUBELET_HOST_DEVICE uint64_t at() const { return window_end_ - held_; }
  CUBELET_HOST_DEVICE void move_to(uint64_t place) {
    window_end_ = place;
    window_ = held_ = 0;
  }
  CUBELET_HOST_DEVICE void refill() {
    const uint64_t first = at();
    held_ = static_cast<int>(min<uint64_t>(end_ - first, 64));
    window_end_ = first + held_;
    if (held_ > 0) window_ = get_field(bytes_ + (first >> 3), first & 7, held_);
  }

  const uint8_t* bytes_;
  uint64_t end_;
  // The next bits wait in a register, since one thread of a GPU is slow to fetch them.
  uint64_t window_ = 0;
  int held_ = 0;
  uint64_t window_end_ = 0;
  const char* fault_ = nullptr;
};

// Codes `field` in place.
template <class Io, class T>
CUBELET_HOST_DEVICE void code_bits(Io& io, T& field, int width) {
  const uint64_t value = io.bits(static_cast<uint64_t>(field), width);
  if constexpr (Io::kReads) field = static_cast<T>(value);
}

template <class Io>
CUBELET_HOST_DEVICE bool code_flag(Io& io, bool flag) {
  return io.bits(flag ? 1 : 0, 1) != 0;
}

template <class Io>
CUBELET_HOST_DEVICE uint64_t code_varint(Io& io, uint64_t value) {
  uint64_t result = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const uint64_t rest = value >> shift;
    const uint64_t byte = io.bits(rest >= 0x80 ? (rest & 0x7f) | 0x80 : rest, 8);
    result |= (byte & 0x7f) << shift;
    if (byte < 0x80) return result;
  }
  io.check(false, "a number is too long");
  return 0;
}

// A Rice code that follows the size of its recent numbers.
class Rice {
 public:
  static constexpr int kLongestRun = 10;
  static constexpr int kMostBytes = 10;

  CUBELET_HOST_DEVICE explicit Rice(uint64_t usual = 0) : four_means_(4 * usual) {}

  template <class Io>
  CUBELET_HOST_DEVICE uint64_t code(Io& io, uint64_t value) {
    const int shift = bit_length(four_means_ >> 3);
    if constexpr (Io::kReads) {
      if (io.short_rice(kLongestRun, shift, value)) return follow(value);
    }
    const int high =
        io.run(static_cast<int>(min<uint64_t>(value >> shift, kLongestRun)), kLongestRun);
    const int width =
        high < kLongestRun ? shift : static_cast<int>(io.bits(bit_length(value) - 1, 6));
    const uint64_t low = io.bits(value, width);
    if constexpr (Io::kReads)
      value = low + (static_cast<uint64_t>(high < kLongestRun ? high : 1) << width);
    return follow(value);
  }
  // Differences wrap round.
  template <class Io>
  CUBELET_HOST_DEVICE int64_t code_from(Io& io, int64_t base, int64_t value) {
    const uint64_t change =
        code(io, zigzag(static_cast<int64_t>(static_cast<uint64_t>(value) - base)));
    return static_cast<int64_t>(static_cast<uint64_t>(base) + unzigzag(change));
  }

 private:
  CUBELET_HOST_DEVICE uint64_t follow(uint64_t value) {
    four_means_ += min(value, uint64_t{1} << 60) - (four_means_ >> 2);
    return value;
  }

  uint64_t four_means_;
};

}  // namespace cubelet
