#include "formats/chunk/rounding.hpp"

#include "api/cubelet.hpp"
#include "base/missing.hpp"
#include "formats/chunk/lattice.hpp"
#include "guards/drift.hpp"
#include "guards/range_bound.hpp"

namespace cubelet {
namespace {

// The guards cannot judge a write of fewer values.
constexpr uint64_t kLeastJudgedValues = 64;

template <class S>
class Rounder {
 public:
  using Bits = typename S::Bits;

  Rounder(const ChunkFormat& format, const ReadHistory::Carried& carried, Bytes& values)
      : format_(format),
        type_(format.type),
        words_(reinterpret_cast<Bits*>(values.data()), values.size() / sizeof(Bits)) {
    const Lattice lattice(type_, format.bound, format.fills);
    for (size_t i = 0; i < words_.size(); ++i) {
      const Bits bits = words_[i];
      // Zeros may be blanks.
      if (bits == 0 || lattice.is_always_exact(bits)) continue;
      range_.add({key_of(type_, bits), key_of(type_, bits)});
      if (!lattice.holds(bits) && (carried.places.empty() || !carried.places[i]))
        fresh_.push_back(i);
    }
  }

  void run() {
    if (fresh_.empty()) return;
    const Slab written = hull();
    Decision decision = judge(written);
    const double asked = decision.bound.value;
    std::vector<Bits> rounded = round(decision);
    while (decision.may_drift && drifts(decision, rounded, written.size(), asked)) {
      lower_bound_for_mean(decision, type_, 0.6);
      rounded = round(decision);
    }
    for (size_t n = 0; n < fresh_.size(); ++n) words_[fresh_[n]] = rounded[n];
  }

 private:
  [[nodiscard]] Slab hull() const {
    const Index& lengths = format_.lengths;
    Dims first = as_dims(lengths);
    Dims count(kRank);
    for (uint64_t rest : fresh_) {
      for (int axis = kRank - 1; axis >= 0; rest /= lengths[axis--]) {
        first[axis] = std::min(first[axis], rest % lengths[axis]);
        count[axis] = std::max(count[axis], rest % lengths[axis] + 1);
      }
    }
    for (int axis = 0; axis < kRank; ++axis) count[axis] -= first[axis];
    return {first, count};
  }

  // Values that were rounded before would pass for labels, so the guards see only the new part.
  Decision judge(const Slab& written) {
    const Request request{.bound = format_.bound,
                          .declared = {.fills = format_.fills},
                          .bound_only = format_.bound_only};
    const Decision blind = decide(request, {type_}, written.count);
    if (format_.bound_only || written.size() < kLeastJudgedValues) return blind;
    const Strided values = Strided::dense(words_.data(), as_dims(format_.lengths), sizeof(Bits))
                               .at(written, Dims(kRank));
    const Profile profile =
        take_profile(type_, written.count, profile_terms(request, blind, written.count),
                     [&](Profiler& profiler) { profiler.add(Slab::whole(written.count), values); });
    if (const auto& own = profile.range) {
      range_.add({key_of(type_, own->lowest), key_of(type_, own->highest)});
    }
    return decide(request, {type_}, written.count, profile);
  }

  [[nodiscard]] std::vector<Bits> round(const Decision& decision) const {
    Bound bound = decision.bound;
    for (const auto& [axis, levels] : decision.small_levels) {
      for (const Level& level : levels) {
        if (level.bound > 0) bound.value = std::min(bound.value, level.bound);
      }
    }
    const Lattice lattice(type_, bound, format_.fills);
    const MissingTest<S> is_exact({fills_of(decision.exact_values(type_), type_)}, type_);
    std::vector<Bits> rounded;
    for (const size_t place : fresh_) {
      const uint64_t own = key_of(type_, words_[place]);
      uint64_t key = own;
      if (format_.bound_only) {
        key = key_of(type_, lattice.round(words_[place]));
      } else if (!is_exact(words_[place]) && own != range_.lowest && own != range_.highest) {
        key =
            std::clamp(key_of(type_, lattice.round(words_[place])), range_.lowest, range_.highest);
        // It stops just short of a marked value, unless that is 0, or is one of many.
        const auto is_taken = [&] { return is_exact(static_cast<Bits>(bits_of_key(type_, key))); };
        if (is_taken() && bits_of_key(type_, key) != 0) key += key < own ? 1 : -1;
        if (is_taken()) key = own;
      }
      rounded.push_back(static_cast<Bits>(bits_of_key(type_, key)));
    }
    return rounded;
  }

  [[nodiscard]] bool drifts(const Decision& decision, const std::vector<Bits>& rounded,
                            uint64_t count, double asked) const {
    double error = 0;
    double total = 0;
    for (size_t n = 0; n < fresh_.size(); ++n) {
      total += std::abs(to_double(type_, words_[fresh_[n]]));
      error += to_double(type_, rounded[n]) - to_double(type_, words_[fresh_[n]]);
    }
    const auto all = static_cast<double>(count);
    return std::abs(error) > all * allowed_drift(asked, decision.of_counts, total / all);
  }

  const ChunkFormat& format_;
  Type type_;
  std::span<Bits> words_;
  KeyInterval range_;
  std::vector<size_t> fresh_;  // the places of the new values
};

}  // namespace

void round_new_values(const ChunkFormat& format, const ReadHistory::Carried& carried,
                      Bytes& values) {
  with_storage(format.type, [&]<class S>(S) { Rounder<S>(format, carried, values).run(); });
}

}  // namespace cubelet
