// Writes golden bricks, and prints their rows for golden.tsv. Bricks that exist are left alone:
// once released, they must decode for ever, whatever later encoders would make of the same values.
#include <fmt/core.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <random>

#include "api/store.hpp"
#include "conformance/v1/reseal.hpp"
#include "cpu/cpu_device.hpp"

namespace {

using namespace api_test;

constexpr std::array kTypeNames = {"i8",  "u8",  "i16", "u16", "i32", "u32",
                                   "i64", "u64", "f16", "f32", "f64"};

class Maker {
 public:
  explicit Maker(std::filesystem::path folder) : folder_(std::move(folder)) {}

  void make_all() {
    for (size_t type = 0; type < kTypeNames.size(); ++type) {
      make_for_type(static_cast<cubelet_type>(type), kTypeNames[type]);
    }
    make_large();
    make_odd();
  }

 private:
  double noise() { return static_cast<double>(random_() % 2001) / 1000 - 1; }

  static Store store_of(const Volume& volume) { return {volume, volume.shape}; }

  Buffer encode(Store&& store, cubelet_settings settings, bool fast = false) {
    settings.fast = fast ? 1 : 0;
    if (store.encode(context_.get(), settings) != CUBELET_OK) {
      throw std::runtime_error(cubelet_last_message());
    }
    return store.bricks.begin()->second;
  }

  void save(const std::string& name, const Buffer& brick, std::string outcome = "") const {
    const std::filesystem::path path = folder_ / (name + ".brick");
    if (std::filesystem::exists(path)) return;
    if (outcome.empty()) {
      const Buffer frame = cubelet::cpu::decode_frame(brick);
      outcome = fmt::format("{:016x}", XXH3_64bits(frame.data(), frame.size()));
    }
    std::ofstream file;
    file.exceptions(std::ios::failbit | std::ios::badbit);
    file.open(path, std::ios::binary);
    file.write(reinterpret_cast<const char*>(brick.data()), std::ssize(brick));
    file.close();
    fmt::print("{}\t{}\n", name, outcome);
  }

  void make_for_type(cubelet_type type, const std::string& name) {
    const auto wave = [&](const Extent& shape) { return store_of(wave_volume(type, shape)); };
    save(name + "_lossless", encode(wave({3, 6, 35}), bound(CUBELET_LOSSLESS)));
    save(name + "_abs", encode(wave({9, 18, 37}), bound(CUBELET_ABS, 2)));
    save(name + "_fast", encode(wave({33, 10, 13}), bound(CUBELET_ABS, 2), true));
    save(name + "_pointwise", encode(wave({5, 34, 7}), bound(CUBELET_POINTWISE, 0.05)));
    save(name + "_psnr", encode(wave({7, 16, 21}), bound(CUBELET_PSNR, 38)));

    // Along x: constant, smooth with fill values, missing, and noise.
    Volume mixed = wave_volume(type, {4, 8, 99});
    cubelet_settings settings = bound(CUBELET_ABS, 1);
    settings.fill_bits[settings.fill_count++] = bits_of(type, 50);
    for (uint64_t i = 0; i < mixed.count(); ++i) {
      const uint64_t block = i % 99 / 32;
      if (block == 0) mixed.set_number(i, 7);
      if (block == 2 || (block == 1 && i % 11 < 2)) mixed.set_number(i, 50);
      if (block == 3) mixed.set_bits(i, random_());
      if (block == 1 && type >= CUBELET_FLOAT16 && i % 97 == 0) mixed.set_bits(i, ~(i % 5));
    }
    save(name + "_mixed", encode(store_of(mixed), settings));

    Volume random_bits = wave_volume(type, {2, 5, 9});
    for (uint64_t i = 0; i < random_bits.count(); ++i) random_bits.set_bits(i, random_());
    save(name + "_noise", encode(store_of(random_bits), bound(CUBELET_LOSSLESS)));
  }

  // Whole blocks, and enough of them to pay for learned bases.
  void make_large() {
    const auto volume = [](cubelet_type type, Extent shape, const auto& value) {
      return store_of(make_volume(type, shape, value));
    };
    const auto smooth = [](double wave) { return wave; };
    const auto spiky = [&](double wave) { return random_() % 300 == 0 ? 40 * noise() : wave; };
    const auto stepped = [](double wave) { return std::round(1.4 * wave) + wave / 50; };
    const auto cusped = [](double wave) { return std::pow(std::max(wave, 0.0), 1.5); };
    const cubelet_type f32 = CUBELET_FLOAT32;
    save("learned", encode(volume(f32, {64, 64, 70}, smooth), bound(CUBELET_ABS, 1e-4)));
    save("wavelet", encode(volume(f32, {32, 33, 40}, smooth), bound(CUBELET_ABS, 3e-3), true));
    save("spikes", encode(volume(f32, {32, 32, 32}, spiky), bound(CUBELET_ABS, 1e-2)));
    save("steps", encode(volume(f32, {32, 32, 33}, stepped), bound(CUBELET_ABS, 5e-3)));
    save("cusps", encode(volume(f32, {32, 32, 41}, cusped), bound(CUBELET_ABS, 1e-3)));
    for (const bool fast : {false, true}) {
      save(fast ? "double_wavelet" : "double_basis",
           encode(volume(CUBELET_FLOAT64, {10, 16, 20}, smooth), bound(CUBELET_ABS, 1e-11), fast));
    }
    save("constant",
         encode(volume(f32, {40, 70, 99}, [](double) { return 3; }), bound(CUBELET_LOSSLESS)));
  }

  void make_odd() {
    for (const cubelet_type type : {CUBELET_UINT16, CUBELET_INT64, CUBELET_FLOAT32}) {
      Volume coarse = wave_volume(type, {3, 12, 34});
      const int unused_bits = type == CUBELET_UINT16 ? 3 : 14;
      for (uint64_t i = 0; i < coarse.count(); ++i) {
        coarse.set_bits(i, type == CUBELET_FLOAT32 ? coarse.bits(i) >> unused_bits << unused_bits
                                                   : coarse.bits(i) << unused_bits);
      }
      save(std::string(kTypeNames[type]) + "_shifted",
           encode(store_of(coarse), bound(CUBELET_LOSSLESS)));
    }
    // The same values are missing in each row of every other plane.
    Volume striped = wave_volume(CUBELET_FLOAT32, {8, 32, 32});
    for (uint64_t i = 0; i < striped.count(); ++i) {
      if (i / 1024 % 2 == 0 && (i / 1024 + i % 32) % 5 == 0) striped.set_bits(i, 0x7fc00000);
    }
    Buffer masked = encode(store_of(striped), bound(CUBELET_ABS, 5));
    save("striped_mask", masked);
    // Predictor 2 is set by hand: its byte comes before the last section's tag.
    const size_t end = masked.size() - 8;
    size_t tag = end - 1;
    while (static_cast<size_t>(masked.at(tag)) / 2 != end - tag - 1 ||
           masked.at(tag - 1) > std::byte{3})
      --tag;
    masked[tag - 1] = std::byte{2};
    reseal(masked);
    save("mask_by_rows", masked);

    Store edge(wave_volume(CUBELET_INT16, {3, 9, 20}), {5, 12, 33});
    edge.layout.pad_bits = 0x8001;
    edge.layout.big_endian = 1;
    const Buffer sound = encode(std::move(edge), bound(CUBELET_ABS, 1));
    save("padded_big_endian", sound);
    Buffer loose = wave_volume(CUBELET_INT32, {1, 8, 30}).bytes;
    loose.resize(loose.size() - 1);
    save("shapeless", cubelet::store_shapeless(loose, 4));

    const auto spoil = [&](const char* name, const char* outcome, bool seal, const auto& change) {
      Buffer brick = sound;
      change(brick);
      if (seal) reseal(brick);
      save(name, brick, outcome);
    };
    spoil("bad_flipped", "damaged", false, [](Buffer& b) { b[b.size() / 2] ^= std::byte{1}; });
    spoil("bad_cut", "damaged", false, [](Buffer& b) { b.pop_back(); });
    spoil("bad_sealed_magic", "damaged", true, [](Buffer& b) { b[0] ^= std::byte{1}; });
    spoil("bad_sealed_type", "damaged", true, [](Buffer& b) { b[6] = std::byte{11}; });
    spoil("bad_sealed_shortfall", "damaged", true, [](Buffer& b) { b[11] = b[8]; });
    spoil("bad_sealed_extra_byte", "damaged", true, [](Buffer& b) { b.push_back({}); });
    spoil("version_2", "newer", true, [](Buffer& b) { b[4] = std::byte{2}; });
    spoil("bad_sealed_cut", "damaged", true, [](Buffer& b) { b.resize(b.size() / 2); });
  }

  std::filesystem::path folder_;
  ContextPtr context_ = open_context("cpu", 1);
  std::mt19937_64 random_{1};
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    fmt::print(stderr, "Usage: make_golden tests/format/golden >> tests/format/golden.tsv\n");
    return 2;
  }
  Maker(argv[1]).make_all();
}
