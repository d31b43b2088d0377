#include <gtest/gtest.h>

#include <random>

#include "bitstream/bits.hpp"
#include "bitstream/envelope.hpp"
#include "bitstream/learn.hpp"
#include "bitstream/sections.hpp"
#include "bitstream/v1/range_coder.hpp"

namespace cubelet {
namespace {

TEST(RangeCoder, ReadsBackNumbersOfEveryWidthAndEveryLength) {
  std::mt19937_64 random(1);
  for (int count = 0; count < 200; ++count) {
    std::vector<uint64_t> numbers(count);
    for (uint64_t& number : numbers) number = random() >> (random() % 64);
    RangeWriter writer;
    NumberModel<7> written;
    for (const uint64_t number : numbers) written.code(writer, number);
    const Bytes bytes = writer.finish();
    RangeReader reader(bytes);
    NumberModel<7> read;
    for (const uint64_t number : numbers) ASSERT_EQ(read.code(reader, 0), number);
  }
}

TEST(RangeCoder, SpendsLittleMoreThanTheEntropyOnSkewedBits) {
  std::mt19937 random(1);
  RangeWriter writer;
  BitModel model;
  for (int i = 0; i < 80000; ++i) writer.bit(model, random() % 10 == 0);
  EXPECT_LT(writer.finish().size(), 4690 * 1.03);
}

TEST(Bits, ReadBackAtEveryWidthAfterTheWriterWasPutAside) {
  std::mt19937_64 random(1);
  Bytes run(256, std::byte{0xff});
  std::vector<uint64_t> fields;
  uint64_t size_bits = 0;
  for (int width = 1; width <= 56; ++width) {
    BitWriter writer(run.data(), size_bits);
    writer.put(fields.emplace_back(random() >> (64 - width)), width);
    size_bits = writer.size_bits();
  }
  for (int width = 1, at = 0; width <= 56; at += width++) {
    EXPECT_EQ(bits_at(run.data(), at) & ~(~uint64_t{0} << width), fields[width - 1]);
  }
}

// It takes a parameter that libzstd calls experimental.
TEST(Sections, HuffmanCodeTheirBytesWhenMatchesAreOff) {
  std::mt19937 random(1);
  Bytes content(8000);
  for (std::byte& byte : content) byte = static_cast<std::byte>(random() % 4);
  Bytes section;
  SectionWriter().put(section, content, Effort::kEntropy);
  EXPECT_LT(section.size(), 2100);
}

TEST(Sections, HoldExactlyOneFrameOfZstdsPresentFormat) {
  const auto read = [](std::initializer_list<int> frames) {
    Bytes section;
    put_varint(section, 2 * frames.size() + 1);
    for (const int byte : frames) put_byte(section, byte);
    ByteReader in(section);
    Arena content;
    return SectionReader().get(in, 100, content).size_bytes;
  };
  EXPECT_EQ(read({0x28, 0xb5, 0x2f, 0xfd, 0x20, 1, 9, 0, 0, 7}), 1);
  // With a skippable frame after it; that frame alone; and a frame of zstd 0.7.
  EXPECT_THROW(
      read({0x28, 0xb5, 0x2f, 0xfd, 0x20, 1, 9, 0, 0, 7, 0x50, 0x2a, 0x4d, 0x18, 0, 0, 0, 0}),
      Error);
  EXPECT_THROW(read({0x50, 0x2a, 0x4d, 0x18, 0, 0, 0, 0}), Error);
  EXPECT_THROW(read({0x27, 0xb5, 0x2f, 0xfd, 0x20, 1, 0x40, 0, 1, 7, 0xc0, 0, 0}), Error);
}

TEST(Basis, StaysOrthogonalHoweverCoarseItsReflections) {
  const Rotation rotation{{0, 2, {0, 3, -1, 4}}, {2, 0, {0, 0, 0, 1, -1}}};
  Basis<double> basis;
  build_basis(7, rotation, basis);
  for (int pair = 0; pair < 49; ++pair) {
    double product = 0;
    for (int i = 0; i < kEdge; ++i)
      product += basis.synthesis[pair / 7][i] * basis.synthesis[pair % 7][i];
    EXPECT_NEAR(product, pair / 7 == pair % 7 ? 1 : 0, 1e-14);
  }
}

Gram gram_with(const std::array<double, 4>& strong_direction) {
  Gram gram{};
  gram.lines = 1000;
  for (int i = 0; i < 4; ++i) {
    for (int j = 0; j <= i; ++j)
      gram.products[i][j] = 1e5 * strong_direction[i] * strong_direction[j];
    gram.products[i][i] += 100;
  }
  return gram;
}

TEST(Learning, PutsTheStrongestDirectionFirst) {
  const std::array<double, 4> direction{0.5, -0.5, 0.7, 0.1};
  Basis<double> basis;
  build_basis(4, learn_rotation(gram_with(direction), 4, 1), basis);
  double along = 0;
  for (int k = 0; k < 16; ++k)
    along += direction[k / 4] * dct(4)[k / 4][k % 4] * basis.synthesis[0][k % 4];
  EXPECT_NEAR(std::abs(along), 1, 1e-5);
}

TEST(Learning, StoresNothingWhereTheDctIsAlreadyBest) {
  EXPECT_TRUE(learn_rotation(gram_with({1, 0, 0, 0}), 4, 1).empty());
}

Fault fault_of(const Bytes& brick) {
  try {
    read_brick_header(brick);
  } catch (const Error& error) {
    return error.fault();
  }
  return Fault::kInvalidArgument;
}

TEST(Envelope, EveryFlippedBitAndEveryCutIsDamage) {
  const Bytes brick = store_shapeless(Bytes(100, std::byte{7}), 4);
  EXPECT_EQ(read_brick_header(brick).size_bytes, 100);
  for (size_t bit = 0; bit < 8 * brick.size(); ++bit) {
    Bytes flipped = brick;
    flipped[bit / 8] ^= std::byte{1} << bit % 8;
    ASSERT_EQ(fault_of(flipped), Fault::kDamaged);
    flipped.resize(bit / 8);
    ASSERT_EQ(fault_of(flipped), Fault::kDamaged);
  }
}

TEST(Envelope, AWholeBrickOfALaterVersionAsksForAnUpgrade) {
  Bytes brick = begin_brick({}, Body::kShapeless);
  brick[4] = std::byte{kFormatVersion + 1};
  seal_brick(brick);
  EXPECT_EQ(fault_of(brick), Fault::kNewerFormat);
}

}  // namespace
}  // namespace cubelet
