// Where the CPU has a way of its own, it must write what a GPU's threads do. Here one thread takes
// their turns.
#include <gtest/gtest.h>

#include <memory>
#include <random>
#include <vector>

#include "codec/blocks/number_io.hpp"
#include "cpu/nudge_list.hpp"
#include "cpu/tails.hpp"

namespace cubelet::test {
namespace {

class TakesTurns : public cpu::CpuLoops {
 public:
  using Real = float;
  using Layout = PlainLayout;
  static constexpr bool kSolo = false;

  Real* tile() { return tile_.data(); }
  BlockNotes& notes() { return notes_; }
  SharedState& shared_state() { return shared_state_; }

 private:
  std::vector<Real> tile_ = std::vector<Real>(kBlockValues);
  BlockNotes notes_{};
  SharedState shared_state_;
};

constexpr Shape kShapes[] = {{32, 32, 32}, {5, 32, 7}, {32, 3, 32}, {9, 17, 31}, {1, 1, 1}};

std::vector<uint32_t> random_rows(Shape shape, double density, std::mt19937& random) {
  std::vector<uint32_t> rows(kBlockRows);
  std::bernoulli_distribution is_set(density);
  for (int i = 0; i < shape.count(); ++i) {
    const int position = position_of(shape, i);
    rows[position / kEdge] |= (is_set(random) ? 1U : 0U) << position % kEdge;
  }
  return rows;
}

TEST(Solo, lists_nudges_as_a_team_does) {
  std::mt19937 random(1);
  const auto team = std::make_unique<TakesTurns>();
  for (const Shape shape : kShapes) {
    for (const double density : {0.0, 1e-4, 3e-3, 0.07, 0.6, 1.0}) {
      const auto rows = random_rows(shape, density, random);
      const auto falling = random_rows(shape, 0.5, random);
      std::vector<uint8_t> bytes(kBlockValues);
      std::vector<uint32_t> lows(kBlockRows);
      auto own_bytes = bytes;
      auto own_lows = lows;
      EXPECT_EQ(
          cpu::list_nudges(shape, rows.data(), falling.data(), own_bytes.data(), own_lows.data()),
          put_nudges(*team, Marks(*team, shape, rows.data()), rows.data(), falling.data(),
                     bytes.data(), lows.data()));
      EXPECT_TRUE(own_bytes == bytes && own_lows == lows) << shape.x << " " << density;
    }
  }
}

TEST(Solo, writes_and_reads_tails_as_a_team_does) {
  std::mt19937 random(2);
  const auto team = std::make_unique<TakesTurns>();
  SharedState& shared_state = team->shared_state();
  shared_state.map.type = Type::kF32;
  shared_state.plan.numbering =
      shared_state.code.header.numbering = {Numbering::kFixedPoint, 0, 127};
  const Numberer numberer(shared_state.map, shared_state.plan.numbering);
  const uint32_t* mask = team->notes().mask;
  for (const Shape shape : kShapes) {
    std::ranges::copy(random_rows(shape, 0.1, random), team->notes().mask);
    std::vector<uint32_t> values(shape.count());
    std::vector<int32_t> words(kBlockValues);
    int tail_bits = 0;
    for (int i = 0; i < shape.count(); ++i) {
      const auto [z, y, x] = place_of(position_of(shape, i));
      if (is_set(mask, z, y, x)) continue;
      values[i] = (random() & 0x807fffff) | (110 + random() % 18) << 23;
      const int64_t number = numberer.number(values[i]);
      words[position_of(shape, i)] = static_cast<int32_t>(number);
      tail_bits += numberer.tail_width(number);
    }
    const auto view_of = [&](std::vector<uint32_t>& own) {
      return dense_view(reinterpret_cast<std::byte*>(own.data()), Type::kF32, shape);
    };
    std::vector<uint32_t> fields(kBlockValues);
    auto own_fields = fields;
    Pool::Counter used = 0;
    shared_state.pool = {reinterpret_cast<uint8_t*>(fields.data()), 4 * fields.size(), &used};
    shared_state.site.values = view_of(values);
    write_tails<AnyNumbering>(*team, tail_bits);
    cpu::put_tails(view_of(values), numberer, mask, own_fields.data());
    EXPECT_TRUE(own_fields == fields) << shape.x;

    const auto number = [&](int position) -> int64_t { return words[position]; };
    const uint32_t size = shared_state.code.pieces[kTailPiece].size;
    for (const uint32_t given : {size, size / 2, size + 1}) {
      const Span tails{reinterpret_cast<uint8_t*>(fields.data()), given};
      std::vector<uint32_t> back(values.size());
      auto own_back = back;
      shared_state.site.values = view_of(back);
      EXPECT_EQ(store_numbers<AnyNumbering>(*team, words.data(), tails), given == size);
      EXPECT_EQ(cpu::store_with_tails(view_of(own_back), numberer, mask, tails, number),
                given == size);
      EXPECT_TRUE(given != size || (back == values && own_back == values)) << shape.x;
    }
  }
}

TEST(Solo, gives_a_tail_the_bits_that_its_number_lacks) {
  for (const auto& [type, digits] :
       {std::pair(Type::kF16, 11), {Type::kF32, 24}, {Type::kF64, 53}}) {
    const Numberer numberer(Palette{}, type, {Numbering::kFixedPoint, 0, 1000});
    for (int length = 1; length < 64; ++length) {
      const int64_t least = int64_t{1} << (length - 1);
      for (const int64_t number : {least, -least, least + (least - 1)})
        EXPECT_EQ(numberer.tail_width(number), std::max(digits - length, 0)) << number;
    }
  }
}

}  // namespace
}  // namespace cubelet::test
