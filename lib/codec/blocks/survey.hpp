// The first look at a block: its extremes and its missing values.
#pragma once

#include "base/missing.hpp"
#include "codec/blocks/team.hpp"

namespace cubelet {

// Keys and bits are zero-extended.
struct BlockSurvey {
  uint64_t lowest_key = 0;  // these four are of the values that are not missing
  uint64_t highest_key = 0;
  uint64_t least_magnitude = 0;
  uint64_t used_bits = 0;  // the OR of their magnitudes
  uint64_t lowest_missing_bits = 0;
  uint64_t highest_missing_bits = 0;
  int missing_count = 0;
};

template <class S, class Team, class IsMissing>
CUBELET_HOST_DEVICE BlockSurvey survey_as(Team& team, const View& values, IsMissing is_missing) {
  using Word = typename S::Word;
  const Word flip = S::sign_flip(values.type);
  constexpr Word kNone = ~Word{0};
  Word lowest = kNone;
  Word highest = 0;
  Word least = kNone;
  Word used = 0;
  Word lowest_missing = kNone;
  Word highest_missing = 0;
  Word missing_count = 0;
  team.map(
      values, [=](int z, int y, int x) { return read_value<S>(values, z, y, x); },
      [&](int, int, int, Word bits) {
        const Word hide = is_missing(bits) ? kNone : 0;
        lowest = min(lowest, S::key(bits, flip) | hide);
        highest = max(highest, S::key(bits, flip) & ~hide);
        least = min(least, S::magnitude(bits, flip) | hide);
        used |= S::magnitude(bits, flip) & ~hide;
        lowest_missing = min(lowest_missing, bits | ~hide);
        highest_missing = max(highest_missing, bits & hide);
        missing_count -= hide;
      });
  BlockSurvey survey{team.least(lowest), team.most(highest), team.least(least),
                     team.any_bits(used)};
  survey.missing_count = static_cast<int>(team.sum(missing_count));
  if (survey.missing_count > 0) {
    survey.lowest_missing_bits = team.least(lowest_missing);
    survey.highest_missing_bits = team.most(highest_missing);
  }
  return survey;
}

template <class Team>
CUBELET_HOST_DEVICE BlockSurvey survey_block(Team& team, const View& values,
                                             const MissingRule& rule) {
  return with_storage(values.type, [&]<class S>(S) {
    using Word = typename S::Word;
    // Most blocks have nothing missing, and the extremes of all their values can show that.
    if (!rule.zeros) {
      const BlockSurvey all = survey_as<S>(team, values, [](Word) { return false; });
      const Word flip = S::sign_flip(values.type);
      bool clean = S::finite(S::from_key(static_cast<Word>(all.lowest_key), flip)) &&
                   S::finite(S::from_key(static_cast<Word>(all.highest_key), flip)) &&
                   all.lowest_key >= rule.fills.valid_lowest_key &&
                   all.highest_key <= rule.fills.valid_highest_key;
      for (int i = 0; i < rule.fills.count; ++i) {
        const auto fill = static_cast<Word>(rule.fills.bits[i]);
        const Word key = S::key(fill, flip);
        clean = clean && (S::zero(fill) ? all.least_magnitude != 0
                                        : key < all.lowest_key || key > all.highest_key);
      }
      if (clean) return all;
    }
    return survey_as<S>(team, values, MissingTest<S>(rule, values.type));
  });
}

}  // namespace cubelet
