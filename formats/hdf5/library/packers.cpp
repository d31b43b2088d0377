#include "formats/hdf5/library/packers.hpp"

#include <blosc.h>
#include <lz4.h>
#include <lzf.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <limits>

#include "base/buffer.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::h5 {
namespace {

using Values = Packer::Values;
using From = Packer::From;
using To = Packer::To;

void require_sound(bool condition) {
  if (!condition) throw Failure("the chunk is damaged: its filter cannot be undone");
}

void require_packed(bool condition) {
  if (!condition) throw Failure("its filter cannot pack a chunk; try --no-filters");
}

unsigned setting(Values values, size_t index, unsigned usual) {
  return index < values.size() ? values[index] : usual;
}

From cut_off(From& bytes, uint64_t size) {
  require_sound(size <= bytes.size());
  return std::exchange(bytes, bytes.subspan(size)).first(size);
}

uint64_t take_big_endian(From& bytes, size_t size) {
  uint64_t number = 0;
  for (const std::byte byte : cut_off(bytes, size)) number = number << 8 | uint64_t(byte);
  return number;
}

void put_big_endian(To& bytes, uint64_t number, size_t size) {
  for (size_t i = size; i-- > 0; number >>= 8) bytes[i] = std::byte(number);
  bytes = bytes.subspan(size);
}

template <class Size>
Size at_most(size_t size) {
  return static_cast<Size>(std::min<size_t>(size, std::numeric_limits<Size>::max()));
}

// ---- zstd: one frame ----

size_t zstd_limit(Values, From packed) {
  const auto size = ZSTD_getFrameContentSize(packed.data(), packed.size());
  require_sound(size <= UINT32_MAX);
  return size;
}

size_t zstd_unpack(Values, From packed, To to) {
  const size_t size = ZSTD_decompress(to.data(), to.size(), packed.data(), packed.size());
  require_sound(ZSTD_isError(size) == 0);
  return size;
}

size_t zstd_pack(Values values, From plain, To to) {
  const auto level = static_cast<int>(setting(values, 0, ZSTD_CLEVEL_DEFAULT));
  const size_t size = ZSTD_compress(to.data(), to.size(), plain.data(), plain.size(), level);
  require_packed(ZSTD_isError(size) == 0);
  return size;
}

// ---- LZF: a bare stream, which does not say how long its contents are ----

size_t lzf_limit(Values, From packed) {
  size_t size = 0;
  while (!packed.empty()) {
    const uint64_t control = take_big_endian(packed, 1);
    const uint64_t length = control >> 5;
    if (length == 0) {
      size += cut_off(packed, control + 1).size();
    } else {
      size += 2 + length + (length == 7 ? take_big_endian(packed, 1) : 0);
      cut_off(packed, 1);
    }
  }
  return size;
}

size_t lzf_unpack(Values, From packed, To to) {
  require_sound(!packed.empty());
  const size_t size = lzf_decompress(packed.data(), at_most<unsigned>(packed.size()), to.data(),
                                     at_most<unsigned>(to.size()));
  require_sound(size > 0);
  return size;
}

size_t lzf_pack(Values, From plain, To to) {
  require_packed(plain.size() <= UINT_MAX);
  const size_t size = lzf_compress(plain.data(), static_cast<unsigned>(plain.size()), to.data(),
                                   at_most<unsigned>(to.size()));
  require_packed(size > 0);
  return size;
}

// ---- Blosc. Settings 2, 4, 5 and 6 are a value's size, the level, the shuffle and the codec ----

size_t blosc_limit(Values, From packed) {
  size_t size = 0;
  require_sound(blosc_cbuffer_validate(packed.data(), packed.size(), &size) == 0);
  return size;
}

size_t blosc_unpack(Values values, From packed, To to) {
  require_sound(blosc_limit(values, packed) <= to.size());
  const int size = blosc_decompress_ctx(packed.data(), to.data(), to.size(), 1);
  require_sound(size > 0);
  return size;
}

size_t blosc_pack(Values values, From plain, To to) {
  const char* codec = nullptr;
  require_packed(blosc_compcode_to_compname(static_cast<int>(setting(values, 6, 0)), &codec) >= 0);
  const int size = blosc_compress_ctx(
      static_cast<int>(setting(values, 4, 5)), static_cast<int>(setting(values, 5, 1)),
      std::max(1U, setting(values, 2, 1)), plain.size(), plain.data(), to.data(),
      std::min(to.size(), plain.size() + BLOSC_MAX_OVERHEAD), codec, 0, 1);
  require_packed(size > 0);
  return size;
}

// ---- LZ4 and bitshuffle: the whole size, a block's size, and blocks that each begin with theirs
// ----

size_t framed_limit(Values, From packed) {
  const uint64_t size = take_big_endian(packed, 8);
  require_sound(size <= UINT32_MAX);
  return size;
}

void lz4_unpack_block(From packed, To to) {
  require_sound(LZ4_decompress_safe(reinterpret_cast<const char*>(packed.data()),
                                    reinterpret_cast<char*>(to.data()), at_most<int>(packed.size()),
                                    at_most<int>(to.size())) == std::ssize(to));
}

size_t lz4_pack_block(From plain, To to) {
  const int size = LZ4_compress_default(reinterpret_cast<const char*>(plain.data()),
                                        reinterpret_cast<char*>(to.data()),
                                        at_most<int>(plain.size()), at_most<int>(to.size()));
  require_packed(size > 0);
  return size;
}

size_t lz4_unpack(Values, From packed, To to) {
  const uint64_t size = take_big_endian(packed, 8);
  const uint64_t block_bytes = take_big_endian(packed, 4);
  require_sound(size <= to.size() && block_bytes > 0);
  for (uint64_t at = 0; at < size; at += block_bytes) {
    const To block = to.subspan(at, std::min(block_bytes, size - at));
    const From stored = cut_off(packed, take_big_endian(packed, 4));
    if (stored.size() == block.size()) {
      std::ranges::copy(stored, block.begin());
    } else {
      lz4_unpack_block(stored, block);
    }
  }
  return size;
}

size_t lz4_pack(Values values, From plain, To to) {
  constexpr size_t kLeastBlockBytes = 256;  // so that `packed_limit` holds
  constexpr size_t kUsualBlockBytes = size_t{1} << 30;
  const size_t asked = setting(values, 0, 0);
  const size_t block_bytes =
      std::min(plain.size(), asked > 0 ? std::clamp(asked, kLeastBlockBytes, kUsualBlockBytes)
                                       : kUsualBlockBytes);
  To rest = to;
  put_big_endian(rest, plain.size(), 8);
  put_big_endian(rest, block_bytes, 4);
  while (!plain.empty()) {
    const From block = cut_off(plain, std::min(block_bytes, plain.size()));
    const size_t size = std::min(block.size(), lz4_pack_block(block, rest.subspan(4)));
    put_big_endian(rest, size, 4);
    if (size == block.size()) std::ranges::copy(block, rest.begin());
    rest = rest.subspan(size);
  }
  return to.size() - rest.size();
}

// Settings 2 to 5 are a value's size, a block's values, the codec and zstd's level.
struct BitShuffle {
  enum : unsigned { kNone = 0, kWithLz4 = 2, kWithZstd = 3 };
  static constexpr size_t kLeastValues = 128;

  explicit BitShuffle(Values values)
      : value_bytes(setting(values, 2, 0)), codec(setting(values, 4, kNone)) {
    require_sound(value_bytes > 0);
    // Creating a dataset from another's settings shifts them, so any number may stand here.
    if (codec != kWithLz4 && codec != kWithZstd) codec = kNone;
    const size_t count = block_values(setting(values, 3, 0));
    // With a codec each chunk names its own, so it can be large enough for `packed_limit`.
    block_bytes = (codec == kNone ? count : std::max(count, 2 * kLeastValues)) * value_bytes;
  }

  [[nodiscard]] size_t block_values(size_t stated) const {
    constexpr size_t kUsualBytes = 8192;
    return stated > 0 ? stated : std::max(kUsualBytes / value_bytes / 8 * 8, kLeastValues);
  }

  // Blocks hold a multiple of 8 values. Returns where the values that are left over begin.
  template <class Visit>
  size_t for_each_block(size_t size, Visit visit) const {
    require_sound(block_bytes > 0 && block_bytes % (8 * value_bytes) == 0);
    const size_t end = size - size % (8 * value_bytes);
    for (size_t at = 0; at < end; at += block_bytes) visit(at, std::min(block_bytes, end - at));
    return end;
  }

  // Row 8 j + k of a shuffled block holds bit k of byte j of each value, lowest bit first.
  void transpose(From from, To to, bool undo) const {
    const size_t row_bytes = from.size() / value_bytes / 8;
    const size_t from_step = undo ? row_bytes : value_bytes;
    const size_t to_step = undo ? value_bytes : row_bytes;
    for (size_t byte = 0; byte < value_bytes; ++byte) {
      for (size_t column = 0; column < row_bytes; ++column) {
        const size_t plain = 8 * column * value_bytes + byte;
        const size_t shuffled = 8 * byte * row_bytes + column;
        uint64_t square = 0;
        for (size_t i = 0; i < 8; ++i) {
          square |= uint64_t(from[(undo ? shuffled : plain) + i * from_step]) << 8 * i;
        }
        // Swaps the off-diagonal quarters of squares of 2, 4 and 8 bits a side.
        const auto swap_bits = [&](uint64_t mask, int distance) {
          const uint64_t differing = (square ^ square >> distance) & mask;
          square ^= differing | differing << distance;
        };
        swap_bits(0x00aa00aa00aa00aa, 7);
        swap_bits(0x0000cccc0000cccc, 14);
        swap_bits(0x00000000f0f0f0f0, 28);
        for (size_t i = 0; i < 8; ++i) {
          to[(undo ? plain : shuffled) + i * to_step] = std::byte(square >> 8 * i);
        }
      }
    }
  }

  size_t value_bytes;
  unsigned codec;
  size_t block_bytes = 0;
};

size_t bitshuffle_limit(Values values, From packed) {
  return BitShuffle(values).codec == BitShuffle::kNone ? packed.size() : framed_limit({}, packed);
}

size_t bitshuffle_unpack(Values values, From packed, To to) {
  BitShuffle how(values);
  const bool bare = how.codec == BitShuffle::kNone;
  const uint64_t size = bare ? packed.size() : take_big_endian(packed, 8);
  if (!bare) {
    how.block_bytes =
        how.block_values(take_big_endian(packed, 4) / how.value_bytes) * how.value_bytes;
  }
  require_sound(size <= to.size());
  Buffer buffer;
  const size_t end = how.for_each_block(size, [&](size_t at, size_t length) {
    From block = cut_off(packed, bare ? length : take_big_endian(packed, 4));
    if (!bare) {
      const To shuffled = buffer.take(length);
      how.codec == BitShuffle::kWithLz4 ? lz4_unpack_block(block, shuffled)
                                        : require_sound(zstd_unpack({}, block, shuffled) == length);
      block = shuffled;
    }
    how.transpose(block, to.subspan(at, length), /*undo=*/true);
  });
  std::ranges::copy(cut_off(packed, size - end), to.subspan(end).begin());
  return size;
}

size_t bitshuffle_pack(Values values, From plain, To to) {
  const BitShuffle how(values);
  const bool bare = how.codec == BitShuffle::kNone;
  To rest = to;
  if (!bare) {
    require_packed(how.block_bytes <= INT_MAX);
    put_big_endian(rest, plain.size(), 8);
    put_big_endian(rest, how.block_bytes, 4);
  }
  Buffer buffer;
  const size_t end = how.for_each_block(plain.size(), [&](size_t at, size_t length) {
    const To shuffled = bare ? rest.first(length) : buffer.take(length);
    how.transpose(plain.subspan(at, length), shuffled, /*undo=*/false);
    if (!bare) {
      length = how.codec == BitShuffle::kWithLz4
                   ? lz4_pack_block(shuffled, rest.subspan(4))
                   : zstd_pack(values.subspan(5), shuffled, rest.subspan(4));
      put_big_endian(rest, length, 4);
    }
    rest = rest.subspan(length);
  });
  std::ranges::copy(plain.subspan(end), rest.begin());
  return to.size() - rest.size() + plain.size() - end;
}

constexpr std::array<Packer, 5> kPackers = {{
    {kLzf, "lzf", lzf_limit, lzf_unpack, lzf_pack},
    {kBlosc, "blosc", blosc_limit, blosc_unpack, blosc_pack},
    {kLz4, "lz4", framed_limit, lz4_unpack, lz4_pack},
    {kBitshuffle, "bitshuffle", bitshuffle_limit, bitshuffle_unpack, bitshuffle_pack},
    {kZstd, "zstd", zstd_limit, zstd_unpack, zstd_pack},
}};

}  // namespace

const Packer* packer_of(int id) {
  const auto* found = std::ranges::find(kPackers, id, &Packer::id);
  return found == kPackers.end() ? nullptr : found;
}

size_t packed_limit(size_t plain_bytes) { return plain_bytes + plain_bytes / 8 + 1024; }

}  // namespace cubelet::h5
