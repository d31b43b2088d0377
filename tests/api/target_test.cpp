// Bounds that depend on the whole volume: a fraction of the range, a PSNR, a ratio.
#include <gmock/gmock.h>

#include <cfloat>
#include <cmath>

#include "api/store.hpp"

namespace api_test {
namespace {

using testing::HasSubstr;

class Target : public OnEachDevice {
 protected:
  void expect_psnr(const Volume& volume, double psnr, double most_excess) {
    const cubelet_settings settings = bound(CUBELET_PSNR, psnr);
    const Encoded encoded = encode(context, volume, settings);
    ASSERT_EQ(encoded.status, CUBELET_OK) << cubelet_last_message();
    const Volume decoded = decode(context, encoded.bytes);
    const double reached = psnr_of(volume, decoded);
    EXPECT_GE(reached, psnr) << "type " << volume.type;
    EXPECT_LE(reached, psnr + most_excess) << "type " << volume.type;
    EXPECT_NEAR(encoded.report.psnr, reached, 1e-3);
    EXPECT_TRUE(keeps_promises(volume, decoded, settings, encoded.report.error_limit));
  }
};
RUN_ON_EACH_DEVICE(Target);

TEST_P(Target, a_relative_bound_is_never_rounded_up) {
  Volume volume = make_volume(CUBELET_FLOAT64, {1, 1, 2}, [](double) { return 0; });
  for (int i = 1; i < 200; ++i) {
    const double low = -0.1 / i;
    const double high = 0.7 * i;
    const double fraction = 1.0 / (i + 2);
    volume.set_number(0, low);
    volume.set_number(1, high);
    const double limit = encode(context, volume, bound(CUBELET_REL, fraction)).report.error_limit;
    EXPECT_LE(limit, fraction * (high - low));
    EXPECT_LE(limit, fraction * (static_cast<Number>(high) - low));
    EXPECT_GE(limit, fraction * (high - low) * (1 - 3 * DBL_EPSILON));
  }
}

TEST_P(Target, an_undeclared_sentinel_counts_as_if_it_were_declared) {
  const std::vector<std::tuple<cubelet_type, Number, const char*>> sentinels = {
      {CUBELET_FLOAT32, 1e20F, "1e+20"},
      {CUBELET_FLOAT64, -9e33, "-9e+33"},
      {CUBELET_UINT32, 4294967295, "4294967295"}};
  for (const auto& [type, sentinel, text] : sentinels) {
    Volume volume = wave_volume(type, {4, 20, 30});
    volume.set_number(7, sentinel);
    volume.set_number(900, sentinel);
    for (cubelet_settings settings : {bound(CUBELET_REL, 1e-2), bound(CUBELET_PSNR, 40)}) {
      const Encoded found = encode(context, volume, settings);
      EXPECT_THAT(found.report.note, HasSubstr(text));
      settings.fill_bits[settings.fill_count++] = bits_of(type, sentinel);
      EXPECT_TRUE(
          keeps_promises(volume, decode(context, found.bytes), settings, found.report.error_limit));
      EXPECT_TRUE(found.bytes == encode(context, volume, settings).bytes);
    }
    EXPECT_TRUE(round_trips(context, volume, bound(CUBELET_ABS, 1)));
  }
}

TEST_P(Target, far_values_at_both_ends_are_exact_and_set_no_range) {
  Volume volume = wave_volume(CUBELET_FLOAT32, {4, 20, 30});
  volume.set_number(1, 1e30);
  volume.set_number(2, -1e30);
  const Encoded encoded = encode(context, volume, bound(CUBELET_REL, 1e-3));
  EXPECT_LT(encoded.report.error_limit, 10);
  EXPECT_THAT(encoded.report.note, HasSubstr("far from the rest"));
  EXPECT_TRUE(keeps_promises(volume, decode(context, encoded.bytes), bound(CUBELET_REL, 1e-3),
                             encoded.report.error_limit));
}

TEST_P(Target, a_mask_of_two_values_has_no_sentinel) {
  const Volume volume =
      make_volume(CUBELET_FLOAT32, {4, 20, 30}, [](double wave) { return wave > 0 ? 1e9 : 0; });
  EXPECT_TRUE(round_trips(context, volume, bound(CUBELET_REL, 1e-3)));
}

TEST_P(Target, psnr_is_reached_and_barely_passed) {
  for (const double psnr : {35, 60, 90}) {
    expect_psnr(wave_volume(CUBELET_FLOAT32, {33, 40, 50}), psnr, 0.1);
  }
  expect_psnr(wave_volume(CUBELET_FLOAT64, {20, 40, 50}), 220, 0.1);
  expect_psnr(wave_volume(CUBELET_FLOAT16, {20, 40, 50}), 50, 0.3);
  expect_psnr(wave_volume(CUBELET_UINT8, {20, 40, 50}), 40, 0.3);
}

TEST_P(Target, psnr_is_barely_passed_where_a_few_coefficients_hold_everything) {
  Volume volume = wave_volume(CUBELET_FLOAT32, {20, 18, 40});
  for (uint64_t i = 0; i < volume.count(); ++i) {
    const uint64_t row = i / 40;
    const uint64_t hundredths = 7 * (row / 18) + 9 * (row % 18) + 11 * (i % 40);
    volume.set_number(i, std::sin(static_cast<double>(hundredths) / 100));
  }
  for (const double psnr : {30, 40, 45, 50, 55, 60}) expect_psnr(volume, psnr, 0.3);
}

TEST_P(Target, psnr_is_reached_where_squares_overflow_and_values_are_missing) {
  Volume volume =
      make_volume(CUBELET_FLOAT64, {20, 40, 50}, [](double wave) { return 1e300 * wave; });
  for (uint64_t i = 0; i < volume.count() / 3; ++i) volume.set_bits(i, UINT64_MAX);
  expect_psnr(volume, 60, 0.3);
}

TEST_P(Target, psnr_is_passed_or_reached_where_the_range_overflows) {
  const Volume volume =
      make_volume(CUBELET_FLOAT64, {20, 40, 50}, [](double wave) { return DBL_MAX * wave; });
  const Encoded encoded = encode(context, volume, bound(CUBELET_PSNR, 60));
  const double reached = psnr_of(volume, decode(context, encoded.bytes));
  EXPECT_GE(reached, 60);
  EXPECT_EQ(reached > 60.3, encoded.report.note[0] != '\0') << "an excess must be noted";
}

TEST_P(Target, a_psnr_that_needs_every_bit_is_lossless_and_says_so) {
  const Volume volume = wave_volume(CUBELET_INT16, {8, 20, 30});
  const Encoded encoded = encode(context, volume, bound(CUBELET_PSNR, 200));
  EXPECT_TRUE(decode(context, encoded.bytes).bytes == volume.bytes);
  EXPECT_EQ(encoded.report.error_limit, 0);
  EXPECT_THAT(encoded.report.note, HasSubstr("losslessly"));
}

TEST_P(Target, the_ratio_is_met_within_minus_two_and_plus_five_percent) {
  for (const cubelet_type type : {CUBELET_FLOAT32, CUBELET_FLOAT64, CUBELET_INT16}) {
    const Volume volume = wave_volume(type, {33, 40, 50});
    for (const double ratio : {12, 100}) {
      const cubelet_settings settings = bound(CUBELET_RATIO, ratio);
      const Encoded encoded = encode(context, volume, settings);
      ASSERT_EQ(encoded.status, CUBELET_OK) << cubelet_last_message();
      EXPECT_NEAR(1.0 * volume.bytes.size() / encoded.bytes.size() / ratio, 1.015, 0.035)
          << "type " << type << ", ratio " << ratio;
      EXPECT_TRUE(keeps_promises(volume, decode(context, encoded.bytes), settings,
                                 encoded.report.error_limit));
    }
  }
}

TEST_P(Target, a_ratio_that_needs_no_loss_is_lossless_and_says_so) {
  const Volume volume = wave_volume(CUBELET_INT32, {20, 40, 50});
  const Encoded encoded = encode(context, volume, bound(CUBELET_RATIO, 2));
  EXPECT_TRUE(decode(context, encoded.bytes).bytes == volume.bytes);
  EXPECT_THAT(encoded.report.note, HasSubstr("losslessly"));
}

TEST_P(Target, a_ratio_out_of_reach_names_the_most_there_is) {
  const Volume volume = wave_volume(CUBELET_FLOAT32, {10, 20, 30});
  EXPECT_EQ(encode(context, volume, bound(CUBELET_RATIO, 1e6)).status, CUBELET_OUT_OF_REACH);
  EXPECT_THAT(cubelet_last_message(), HasSubstr("the most that these values allow"));
}

TEST_P(Target, a_volume_too_large_to_keep_is_sampled_and_still_meets_its_target) {
  const ContextPtr small = open_context(GetParam().c_str(), 2, 1 << 20);
  Store store(wave_volume(CUBELET_FLOAT32, {64, 96, 160}), {32, 32, 32});
  ASSERT_EQ(store.encode(small.get(), bound(CUBELET_PSNR, 70)), CUBELET_OK);
  EXPECT_LE(store.values_read, 7 * store.original.count());
  ASSERT_EQ(store.decode(small.get()), CUBELET_OK);
  EXPECT_NEAR(psnr_of(store.original, store.decoded), 70.15, 0.15);

  ASSERT_EQ(store.encode(small.get(), bound(CUBELET_RATIO, 10)), CUBELET_OK);
  EXPECT_NEAR(1.0 * store.original.bytes.size() / store.report.encoded_bytes, 10.15, 0.35);
}

}  // namespace
}  // namespace api_test
