#include <gtest/gtest.h>
#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

#include <random>

#include "codec/blocks/body/basis.hpp"
#include "codec/blocks/body/checksum.hpp"
#include "codec/blocks/body/range_coder.hpp"
#include "codec/blocks/body/zstd_reader.hpp"
#include "codec/blocks/body/zstd_writer.hpp"
#include "codec/envelope.hpp"
#include "codec/sections.hpp"
#include "cpu/stream_team.hpp"

namespace cubelet {
namespace {

TEST(RangeCoder, ReadsBackAnyOddsWhateverFollowsAndFindsItsOwnEnd) {
  std::mt19937 random(1);
  for (int count = 0; count < 400; ++count) {
    std::vector<std::pair<int, bool>> decisions(count);
    std::vector<uint8_t> bytes(count + 8, static_cast<uint8_t>(random()));
    std::vector<uint16_t> digits(count + RangeWriter::kMostEndDigits + Pool::kSlack / 2);
    RangeWriter writer(digits.data());
    for (auto& [odds, value] : decisions) {
      odds = static_cast<int>(1 + random() % 255);
      value = writer.bit(odds, random() % 2 == 0);
    }
    const Span written = writer.finish(bytes.data());
    RangeReader reader({bytes.data(), static_cast<uint32_t>(bytes.size())});
    for (const auto& [odds, value] : decisions) ASSERT_EQ(reader.bit(odds, false), value);
    EXPECT_EQ(reader.size_bytes(), written.size);
  }
}

TEST(Bits, FieldsAndRiceCodesReadBackAtEveryWidth) {
  std::mt19937_64 random(1);
  std::vector<uint64_t> numbers(500);
  for (uint64_t& number : numbers) number = random() >> random() % 64;
  const auto code = [&](auto& io, bool knows) {
    Rice rice;
    for (const uint64_t number : numbers) {
      ASSERT_EQ(rice.code(io, knows ? number : 0), number);
      ASSERT_EQ(io.bits(knows ? number : 0, bit_length(number)), number);
    }
  };
  std::vector<uint8_t> bytes(numbers.size() * (Rice::kMostBytes + 8) + 8);
  BitWriter writer(bytes.data());
  code(writer, true);
  BitReader reader(writer.finish());
  code(reader, false);
  reader.check_end();
  EXPECT_EQ(reader.fault(), nullptr);
}

TEST(Bits, AReaderGetsToItsLastBitAndThenGivesOnlyZeros) {
  const std::vector<uint8_t> ones(40, 0xff);
  for (int width = 1; width <= 64; ++width) {
    constexpr int kBits = 8 * 21;
    BitReader in(ones.data(), kBits / 8);
    for (int i = 0; i < kBits / width; ++i) ASSERT_EQ(in.bits(0, width), low_bits(~0ULL, width));
    EXPECT_EQ(in.rest_bytes(), kBits % width / 8);
    for (int i = 0; i < kBits % width; ++i) ASSERT_EQ(in.run(0, 10), 0);
    EXPECT_EQ(in.fault(), nullptr);
    EXPECT_EQ(in.bits(0, width), 0U);
    EXPECT_STREQ(in.fault(), "a part of it ends early");
  }
  BitReader in(ones.data(), 21);
  in.bits(0, 3);
  in.check(false, "it is wrong");
  EXPECT_EQ(in.bits(0, 3), 0U);
  EXPECT_EQ(in.bytes(1).size, 0U);
  EXPECT_STREQ(in.fault(), "it is wrong");
}

TEST(Checksum, IsXxh3AtEverySizeAndAlignment) {
  std::mt19937 random(1);
  std::vector<uint8_t> bytes(600'000);
  for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(random());
  uint8_t secret[kSecretBytes + Pool::kSlack] = {};
  XXH3_generateSecret_fromSeed(secret, 0);
  cpu::CpuLoops team;
  Checksum::Scratch scratch;
  std::vector<uint64_t> sums(bytes.size() / 128);
  for (size_t size = 17; size < 590'000; size += size < 2200 ? 1 : size / 3) {
    const uint8_t* first = bytes.data() + size % 8;
    const Checksum checksum(first, size, secret);
    for (int slice = 0; slice < 3; ++slice) checksum.sum_slice(team, slice, 3, sums.data());
    ASSERT_EQ(checksum.finish(team, sums.data(), scratch), XXH3_64bits(first, size)) << size;
  }
}

// Returns the size of the frame, or 0 if the content is better left as it is.
size_t expect_frame_reads_back(std::vector<uint8_t> content) {
  const auto size = static_cast<uint32_t>(content.size());
  std::vector<uint64_t> memory(65'536);
  Pool::Counter used = 0;
  Brick brick;
  Outcome outcome;
  Batch batch;
  batch.pool = {reinterpret_cast<uint8_t*>(memory.data()), 8 * memory.size(), &used};
  batch.bricks = &brick;
  batch.outcomes = &outcome;
  batch.brick_count = batch.block_count = 1;
  BrickJob job;
  batch.jobs = &job;
  Section& section = brick.sections[kStreamPart];
  section.content = {content.data(), size};
  cpu::CpuStreamTeam team;
  section.plan = take_plan(batch.pool, size);
  CountSymbolsStep::Scratch counting{};
  CountSymbolsStep::run(team, batch, 0, counting);
  MeasureStreamStep::Scratch measuring{};
  MeasureStreamStep::run(team, batch, 0, measuring);
  if (section.frame.size == 0) return 0;
  std::vector<uint8_t> frame(section.frame.size + Pool::kSlack);
  job.bytes = section.frame.data = frame.data();
  WriteFramesStep::Scratch writing{};
  WriteFramesStep::run(team, batch, 0, writing);

  std::vector<uint8_t> back(size);
  EXPECT_TRUE(SectionReader().inflate(std::as_bytes(std::span(frame).first(section.frame.size)),
                                      std::as_writable_bytes(std::span(back))));
  EXPECT_TRUE(back == content) << "by libzstd, " << size;
  std::ranges::fill(back, 0xa5);
  section.content.data = back.data();
  InflateStep::Scratch inflating{};
  batch.block_count = 33;  // so that two Teams share a long stream
  for (int sharer = 0; sharer < InflateStep::sharer_count(batch); ++sharer)
    InflateStep::run(team, batch, sharer * kStreams, inflating);
  EXPECT_EQ(outcome.fault, nullptr);
  EXPECT_TRUE(back == content) << size;
  return section.frame.size;
}

TEST(Frames, OfAnySizeAndAlphabetAreReadByLibzstdAndByOurOwnReader) {
  std::mt19937 random(1);
  int framed = 0;
  for (int turn = 0; turn < 400; ++turn) {
    const size_t chunks = turn == 0 ? 140 : random() % 3;
    std::vector<uint8_t> content(chunks * kChunkBytes + random() % (turn % 2 == 0 ? 8 : 1100));
    std::geometric_distribution<int> symbols(turn % 9 == 0 ? 0.999 : 1 / (1.05 + turn % 40));
    const int spacing = turn % 3 == 0 ? 37 : 1;
    for (uint8_t& byte : content)
      byte = static_cast<uint8_t>(symbols(random) * spacing + turn / 300);
    framed += expect_frame_reads_back(content) > 0 ? 1 : 0;
  }
  EXPECT_GT(framed, 280);
}

TEST(Frames, SpendLittleMoreThanTheEntropy) {
  std::mt19937 random(1);
  std::vector<uint8_t> content(80'000);
  for (uint8_t& byte : content) byte = static_cast<uint8_t>(random() % 4);
  EXPECT_NEAR(static_cast<double>(expect_frame_reads_back(content)), 20'000, 200);
}

TEST(Frames, GiveRareSymbolsTheLongestCodeThatIsAllowed) {
  uint32_t counts[kSymbols] = {};
  for (int symbol = 0; symbol < 24; ++symbol) counts[symbol] = 1U << symbol;
  cpu::CpuLoops team;
  TreeScratch tree{};
  Weights weights{};
  choose_weights(team, counts, tree, weights);
  EXPECT_EQ(weights.table_bits, kLongestCode);
  EXPECT_EQ(weights.length(23), 1);
  int places = 0;
  for (int symbol = 0; symbol < 24; ++symbol)
    places += 1 << (kLongestCode - weights.length(symbol));
  EXPECT_EQ(places, 1 << kLongestCode);
}

TEST(Sections, HoldExactlyOneFrameOfZstdsPresentFormat) {
  const auto read = [](std::initializer_list<int> frames) {
    Bytes section;
    put_varint(section, 2 * frames.size() + 1);
    for (const int byte : frames) put_byte(section, byte);
    ByteReader in(section);
    Arena content;
    const StoredSection stored(in, 100);
    SectionReader().read(stored, content.room(stored.size_bytes));
    return stored.size_bytes;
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
  std::vector<Basis<double>> memory(2);
  Pool::Counter used = 0;
  const Pool pool(reinterpret_cast<uint8_t*>(memory.data()), 2 * sizeof(Basis<double>), &used);
  Brick brick;
  brick.map.wide = true;
  BasisScratch scratch{};
  scratch.rotation = {{true, false, true},
                      {2, 0, 0},
                      {{4, 0, 3, -1, 4}, {}, {0, 0, 1, 0, 1, -1}},
                      {2.0 / 42, 0, 2.0 / 3}};
  cpu::CpuLoops team;
  build_basis(team, pool, brick, 0, 7, scratch);
  const auto& rows = static_cast<Basis<double>*>(brick.models[0].bases[0])->synthesis;
  for (int pair = 0; pair < 49; ++pair) {
    double product = 0;
    for (int i = 0; i < kEdge; ++i) product += rows[pair / 7][i] * rows[pair % 7][i];
    EXPECT_NEAR(product, pair / 7 == pair % 7 ? 1 : 0, 1e-14);
  }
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
