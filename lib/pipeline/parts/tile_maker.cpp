#include "pipeline/parts/tile_maker.hpp"

#include <bit>

#include "base/number.hpp"

namespace cubelet::pipeline {
namespace {

class PickedTile final : public TileMaker {
 public:
  explicit PickedTile(ArrayWriter& writer) : writer_(writer) {}

  void add(const Slab& picks, const Strided& values) override { put(picks, values); }
  void put(const Slab& part, const Strided& values) override { writer_.write(part, values); }
  void finish() override {}

 private:
  ArrayWriter& writer_;
};

// The mean of the values in one box that are not missing.
template <class S>
class BoxMean {
 public:
  using Word = typename S::Word;

  template <class IsMissing>
  void add(std::span<const typename S::Bits> run, const IsMissing& is_missing, Word flip) {
    if (count_ == 0) {
      const auto present = std::ranges::find_if_not(run, is_missing);
      if (present != run.end() || !is_begun_) first_ = present != run.end() ? *present : run[0];
      is_begun_ = true;
    }
    Sum sum = 0;
    int count = count_;
    for (const Word bits : run) {
      if (is_missing(bits)) continue;
      ++count;
      if constexpr (S::kFloat) {
        sum += S::number(bits) * kScale;
      } else {
        sum += S::key(bits, flip);
      }
    }
    sum_ += sum;
    count_ = static_cast<uint16_t>(count);
  }

  [[nodiscard]] bool is_begun() const { return is_begun_; }
  // The first that is present, or else the first of all.
  [[nodiscard]] Word first() const { return first_; }
  // Integers are rounded to the nearest, and ties to even.
  [[nodiscard]] Word mean(Word flip) const {
    if (count_ <= 1) return first_;
    if constexpr (S::kFloat) {
      return S::from_number(static_cast<typename S::Float>(sum_ / count_ / kScale));
    } else {
      const auto below = static_cast<Word>(sum_ / count_);
      const auto twice_rest = 2 * static_cast<Word>(sum_ % count_);
      return S::from_key(below + (twice_rest + below % 2 > count_ ? 1 : 0), flip);
    }
  }

 private:
  // So that a sum of 512 doubles cannot overflow.
  static constexpr double kScale = S::kBits == 64 ? 0x1p-10 : 1;
  using WholeSum = std::conditional_t<S::kBits == 64, __uint128_t, uint64_t>;
  using Sum = std::conditional_t<S::kFloat, double, WholeSum>;

  Sum sum_ = 0;
  Word first_ = 0;
  uint16_t count_ = 0;
  bool is_begun_ = false;
};

template <class S>
class AveragedTile final : public TileMaker {
 public:
  using Bits = typename S::Bits;
  using Word = typename S::Word;

  AveragedTile(const Extraction& extraction, Type type, Slab tile)
      : writer_(extraction.writer),
        factor_(extraction.selection.factor),
        tile_(std::move(tile)),
        pitch_(Strided::dense(nullptr, tile_.count, 1).pitch_bytes),
        values_(tile_.size()),
        flip_(S::sign_flip(type)) {
    for (const uint64_t bits : extraction.left_out.missing.fills) {
      fills_.push_back(static_cast<Word>(bits));
      if (S::kFloat && S::zero(fills_.back())) fills_.push_back(fills_.back() ^ S::kSign);
    }
    if (const auto& valid = extraction.left_out.missing.valid) {
      lowest_key_ = static_cast<Word>(key_of(type, valid->lowest));
      highest_key_ = static_cast<Word>(key_of(type, valid->highest));
    }
    if constexpr (S::kFloat) {  // NaN and the infinities lie past the finite keys
      lowest_key_ = std::max(lowest_key_, S::key(S::kSign | (S::kExponent - 1), 0));
      highest_key_ = std::min(highest_key_, S::key(S::kExponent - 1, 0));
    }
    // Components and complex parts make poor rows.
    while (row_axis_ > 0 && factor_[row_axis_] == 1) --row_axis_;
  }

  void add(const Slab& picks, const Strided& values) override {
    means_.resize(values_.size());
    row_.resize(picks.count[row_axis_]);
    Dims at(picks.rank());
    for (uint64_t rows = picks.size() / picks.count[row_axis_]; rows > 0; --rows) {
      uint64_t offset_bytes = 0;
      uint64_t place = 0;
      for (size_t i = 0; i < at.size(); ++i) {
        offset_bytes += at[i] * values.pitch_bytes[i];
        place += (((picks.start[i] + at[i]) >> std::countr_zero(factor_[i])) - tile_.start[i]) *
                 pitch_[i];
      }
      load_row(values.data + offset_bytes, values.pitch_bytes[row_axis_]);
      if (row_has_missing()) {
        add_row(picks.start[row_axis_], place, [this](Word bits) { return is_missing(bits); });
      } else {
        add_row(picks.start[row_axis_], place, [](Word) { return false; });
      }
      for (size_t i = at.size(); i-- > 0; at[i] = 0) {
        if (i != row_axis_ && ++at[i] < picks.count[i]) break;
      }
    }
  }

  void put(const Slab& part, const Strided& values) override {
    copy_values(dense().at(part, tile_.start), values, part.count, sizeof(Bits),
                /*swap_bytes=*/false);
  }

  void finish() override {
    for (size_t i = 0; i < means_.size(); ++i) {
      if (!means_[i].is_begun()) continue;
      const Word mean = means_[i].mean(flip_);
      values_[i] = static_cast<Bits>(is_missing(mean) ? means_[i].first() : mean);
    }
    writer_.write(tile_, dense());
  }

 private:
  Strided dense() { return Strided::dense(values_.data(), tile_.count, sizeof(Bits)); }

  [[nodiscard]] bool is_missing(Word bits) const {
    const Word key = S::key(bits, flip_);
    return key < lowest_key_ || key > highest_key_ || std::ranges::count(fills_, bits) > 0;
  }

  void load_row(const std::byte* values, uint64_t pitch_bytes) {
    if (pitch_bytes == sizeof(Bits)) {
      std::memcpy(row_.data(), values, row_.size() * sizeof(Bits));
      return;
    }
    for (Bits& bits : row_) {
      std::memcpy(&bits, values + static_cast<ptrdiff_t>((&bits - row_.data()) * pitch_bytes),
                  sizeof bits);
    }
  }

  // In loops that become SIMD code.
  [[nodiscard]] bool row_has_missing() const {
    const Word span = highest_key_ - lowest_key_;
    Word found = lowest_key_ > highest_key_ ? 1 : 0;
    for (const Word bits : row_) found |= S::key(bits, flip_) - lowest_key_ > span ? 1 : 0;
    for (const Word fill : fills_) {
      for (const Word bits : row_) found |= bits == fill ? 1 : 0;
    }
    return found != 0;
  }

  // The row starts with pick `first`, whose mean is at `place`.
  template <class IsMissing>
  void add_row(uint64_t first, uint64_t place, const IsMissing& is_missing) {
    const uint64_t factor = factor_[row_axis_];
    const uint64_t pitch = pitch_[row_axis_];
    std::span<const Bits> rest = row_;
    for (uint64_t length = factor - (first & (factor - 1)); !rest.empty();
         length = factor, place += pitch) {
      length = std::min<uint64_t>(length, rest.size());
      means_[place].add(rest.first(length), is_missing, flip_);
      rest = rest.subspan(length);
    }
  }

  ArrayWriter& writer_;
  const Dims& factor_;
  Slab tile_;
  Dims pitch_;  // of the tile, in values
  size_t row_axis_ = factor_.size() - 1;
  std::vector<Bits> row_;
  std::vector<Bits> values_;
  std::vector<BoxMean<S>> means_;  // empty until a pick is added
  Word flip_;
  std::vector<Word> fills_;
  Word lowest_key_ = 0;
  Word highest_key_ = S::kAll;
};

}  // namespace

std::unique_ptr<TileMaker> TileMaker::of(const Extraction& extraction, Type type,
                                         const Slab& tile) {
  if (!extraction.selection.averages()) return std::make_unique<PickedTile>(extraction.writer);
  return with_storage(type, [&]<class S>(S) -> std::unique_ptr<TileMaker> {
    return std::make_unique<AveragedTile<S>>(extraction, type, tile);
  });
}

}  // namespace cubelet::pipeline
