// Stored bricks fix what format version 1 means, for every decoder.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <random>

#include "api/support.hpp"
#include "bitstream/envelope.hpp"
#include "bitstream/v1/v1_decoder.hpp"
#include "conformance/v1/plain/decoder.hpp"
#include "conformance/v1/reseal.hpp"
#include "core/error.hpp"
#include "cpu/cpu_device.hpp"
#include "cuda/cuda_device.hpp"

namespace api_test {
namespace {

struct Golden {
  std::string name;
  std::string outcome;  // the XXH3-64 of the decoded chunk, "damaged" or "newer"
  Buffer brick;
};

std::vector<Golden> load_golden() {
  // A program that was carried to another machine looks from the root of a checkout.
  std::filesystem::path folder = CUBELET_FORMAT_TESTS;
  if (!std::filesystem::exists(folder)) folder = "tests/conformance/v1";
  std::vector<Golden> all;
  std::ifstream table(folder / "golden.tsv");
  for (Golden golden; table >> golden.name >> golden.outcome; all.push_back(golden)) {
    const auto path = folder / "golden" / (golden.name + ".brick");
    golden.brick.resize(std::filesystem::file_size(path));
    std::ifstream(path, std::ios::binary)
        .read(reinterpret_cast<char*>(golden.brick.data()), std::ssize(golden.brick));
  }
  if (all.empty()) throw std::runtime_error("there is no golden.tsv in " + folder.string());
  return all;
}

std::string outcome_of(const std::function<Buffer()>& decode_chunk) {
  try {
    const Buffer chunk = decode_chunk();
    return fmt::format("{:016x}", XXH3_64bits(chunk.data(), chunk.size()));
  } catch (const plain::Damaged&) {
    return "damaged";
  } catch (const plain::NewerFormat&) {
    return "newer";
  } catch (const cubelet::Error& error) {
    if (error.fault() == cubelet::Fault::kDamaged) return "damaged";
    return error.fault() == cubelet::Fault::kNewerFormat ? "newer" : error.what();
  }
}

std::string by_the_text(const Buffer& brick, plain::Features& used) {
  return outcome_of([&] { return plain::decode(brick, used); });
}

// The whole chunk, of which `fill` writes the brick's own corner.
Buffer chunk_around(const cubelet::BrickHeader& header,
                    const std::function<void(const cubelet::View&)>& fill) {
  const int size = cubelet::size_of(header.type);
  Buffer chunk(header.size_bytes);
  for (size_t i = 0; i < chunk.size(); i += size) {
    std::memcpy(&chunk[i], &header.chunk.pad_bits, size);
  }
  fill(dense_view(chunk.data(), header.type, header.chunk.shape).window({}, header.shape));
  for (auto at = chunk.begin(); header.chunk.big_endian && at != chunk.end(); at += size) {
    std::reverse(at, at + size);
  }
  return chunk;
}

std::string by_the_frozen_decoder(const Buffer& brick) {
  return outcome_of([&] {
    const cubelet::OpenBrick open = cubelet::open_brick(brick);
    if (open.body != cubelet::Body::kBlocks) return cubelet::cpu::decode_chunk(brick);
    return chunk_around(open.header, [&](const cubelet::View& corner) {
      cubelet::v1::decode_blocks(open.header, open.rest, corner);
    });
  });
}

std::string by_device(cubelet::Device& device, cubelet::Coder& coder, const Buffer& brick) {
  return outcome_of([&] {
    const cubelet::BrickHeader header = cubelet::read_brick_header(brick);
    if (header.shapeless) return cubelet::cpu::decode_chunk(brick);
    const cubelet::DeviceMemory memory = device.allocate(header.size_bytes);
    cubelet::DecodeJob job{brick, dense_view(memory.get(), header.type, header.shape), nullptr};
    coder.decode({&job, 1});
    if (job.fault) std::rethrow_exception(job.fault);
    return chunk_around(header,
                        [&](const cubelet::View& corner) { coder.copy(job.target, corner); });
  });
}

class Format : public OnEachDevice {
 protected:
  std::unique_ptr<cubelet::Device> open_device() const {
    return GetParam() == "cpu" ? cubelet::cpu::open_device() : cubelet::cuda::open_device(0);
  }
};
RUN_ON_EACH_DEVICE(Format);

TEST(PlainDecoder, gives_the_golden_outcomes_which_use_every_part_of_the_format) {
  plain::Features used;
  for (const Golden& golden : load_golden()) {
    EXPECT_EQ(by_the_text(golden.brick, used), golden.outcome) << golden.name;
  }
  for (const char* feature : {"i8",
                              "u8",
                              "i16",
                              "u16",
                              "i32",
                              "u32",
                              "i64",
                              "u64",
                              "f16",
                              "f32",
                              "f64",  //
                              "promise 0",
                              "promise 1",
                              "promise 2",
                              "promise 3",
                              "big-endian",
                              "padding",  //
                              "blocks",
                              "verbatim",
                              "shapeless",
                              "class lists",
                              "rotation",  //
                              "constant",
                              "wavelet",
                              "basis",
                              "interpolate",
                              "difference",
                              "exact",  //
                              "wide wavelet",
                              "wide basis",
                              "wide interpolate",
                              "wide difference",
                              "wide exact",  //
                              "class 1",
                              "class 2",
                              "class 3",
                              "class 4",
                              "class 5",
                              "class 6",
                              "class 7",  //
                              "low bits",
                              "sparse escape",
                              "dense escape",
                              "second tap",
                              "shift",  //
                              "correction",
                              "large correction",
                              "exact value",
                              "mask",
                              "negatives",  //
                              "predictor 0",
                              "predictor 1",
                              "predictor 2",
                              "predictor 3"}) {
    EXPECT_TRUE(used.contains(feature)) << "no golden brick uses: " << feature;
  }
}

TEST(FrozenDecoder, gives_the_golden_outcomes) {
  for (const Golden& golden : load_golden()) {
    EXPECT_EQ(by_the_frozen_decoder(golden.brick), golden.outcome) << golden.name;
  }
}

TEST(FrozenDecoder, counts_blocks_by_mode) {
  const std::vector<Golden> all = load_golden();
  const auto counts = [&](const std::string& name) {
    const auto open = cubelet::open_brick(std::ranges::find(all, name, &Golden::name)->brick);
    return cubelet::v1::count_blocks_by_mode(open.header, open.rest);
  };
  EXPECT_THAT(counts("constant"), testing::ElementsAre(24, 0, 0, 0, 0, 0));
  EXPECT_THAT(counts("i16_lossless"), testing::ElementsAre(0, 0, 1, 0, 1, 0));
}

TEST(HdfFilter, gives_the_golden_outcomes) {
  for (const Golden& golden : load_golden()) {
    EXPECT_EQ(outcome_of([&] { return cubelet::cpu::decode_chunk(golden.brick); }), golden.outcome)
        << golden.name;
  }
}

TEST_P(Format, golden_bricks_give_their_outcomes) {
  const auto device = open_device();
  const auto coder = device->make_coder();
  for (const Golden& golden : load_golden()) {
    EXPECT_EQ(by_device(*device, *coder, golden.brick), golden.outcome) << golden.name;
  }
}

// Whatever an altered brick means, or that it means nothing, is the same for every decoder.
TEST_P(Format, altered_bricks_with_a_right_checksum_follow_the_text) {
  const auto device = open_device();
  const auto coder = device->make_coder();
  std::mt19937 random(9);
  plain::Features used;
  constexpr size_t kPastShape = 14;  // a larger chunk would only take longer
  for (const Golden& golden : load_golden()) {
    if (golden.brick.size() > 2000 || golden.brick.size() < 40) continue;
    for (int round = 0; round < 12; ++round) {
      Buffer brick = golden.brick;
      const size_t at = kPastShape + random() % (brick.size() - 8 - kPastShape);
      brick[at] ^= std::byte{1} << random() % 8;
      reseal(brick);
      const std::string outcome = by_the_text(brick, used);
      EXPECT_EQ(by_the_frozen_decoder(brick), outcome) << golden.name << ", byte " << at;
      EXPECT_EQ(by_device(*device, *coder, brick), outcome) << golden.name << ", byte " << at;
    }
  }
}

}  // namespace
}  // namespace api_test
