#include "cpu/turbo/turbo_coarse.hpp"

#include <cmath>
#include <vector>

#include "base/missing.hpp"

namespace cubelet::cpu {
namespace {

using namespace turbo;

template <class Visit>
void for_each_place(Shape first, Shape end, const Visit& visit) {
  for (int z = first.z; z < end.z; ++z) {
    for (int y = first.y; y < end.y; ++y) {
      for (int x = first.x; x < end.x; ++x) visit(z, y, x);
    }
  }
}

// A smooth coefficient lies at the first corner of its box, so each moves along the slope there
// to the box's middle.
std::vector<float> centred_means(TurboTile tile, Shape shape, int factor) {
  const Shape count = coarse_shape(shape, factor);
  std::vector<float> means;
  means.reserve(count.count());
  for_each_place({}, count, [&](int z, int y, int x) { means.push_back(tile.at(z, y, x)); });
  size_t pitch = 1;
  for (int axis = 2; axis >= 0; pitch *= count[axis--]) {
    for (size_t start = 0; start < means.size() && count[axis] > 1; start += pitch * count[axis]) {
      for (float* line = &means[start]; line < &means[start] + pitch; ++line) {
        float slope = 0;
        for (int i = 0; i < count[axis]; ++i) {
          if (i + 1 < count[axis]) slope = line[(i + 1) * pitch] - line[i * pitch];
          const int length = std::min(factor, shape[axis] - i * factor);
          line[i * pitch] +=
              slope * static_cast<float>(length - 1) / static_cast<float>(2 * factor);
        }
      }
    }
  }
  return means;
}

template <class Lattice>
void write_smooth_part(TurboWorkspace& workspace, const TurboBlock& block, int factor,
                       const View& target) {
  using Word = typename Lattice::Word;
  const RecordHead& head = workspace.state.head;
  const Lattice lattice(block, head, 0);
  const std::vector<float> means = centred_means({workspace.tile}, block.values.shape, factor);
  const auto low_span = static_cast<double>(uint64_t{1} << head.shift);
  const float* mean = means.data();
  for_each_place({}, target.shape, [&](int z, int y, int x) {
    const double upper = clamp<double>(*mean++, -kUpperBias, kUpperBias - 1);
    const Word number = static_cast<Word>(head.base) + (Word{kUpperBias} << head.shift) +
                        static_cast<Word>(std::llrint(upper * low_span + (low_span - 1) / 2));
    // Past the first point, an integer would wrap round.
    const bool wraps = !Lattice::S::kFloat && static_cast<std::make_signed_t<Word>>(number) < 0;
    write_value<typename Lattice::S>(target, z, y, x, lattice.value(wraps ? 0 : number, 0));
  });
}

// Guards mark values too, such as saturated ones, and those count.
template <class S>
void average(const TurboBlock& block, int factor, const Fills& missing, const View& target) {
  using Word = typename S::Word;
  const Type type = block.values.type;
  const Word flip = S::sign_flip(type);
  const Shape shape = block.values.shape;
  const MissingTest<S> is_missing({missing}, type);
  for_each_place({}, target.shape, [&](int box_z, int box_y, int box_x) {
    const Shape first{box_z * factor, box_y * factor, box_x * factor};
    const Shape end{min(first.z + factor, shape.z), min(first.y + factor, shape.y),
                    min(first.x + factor, shape.x)};
    long double sum = 0;
    int count = 0;
    Word present = 0;
    for_each_place(first, end, [&](int z, int y, int x) {
      const Word bits = read_value<S>(block.values, z, y, x);
      if (is_missing(bits)) return;
      if (count == 0) present = bits;
      if constexpr (S::kFloat) sum += S::number(bits);
      if constexpr (!S::kFloat) sum += S::key(bits, flip);
      ++count;
    });
    Word mean = read_value<S>(block.values, first.z, first.y, first.x);
    if constexpr (S::kFloat) {
      if (count > 0) mean = S::from_number(static_cast<typename S::Float>(sum / count));
    } else if (count > 0) {
      mean = S::from_key(static_cast<Word>(std::min<long double>(std::rint(sum / count), S::kAll)),
                         flip);
    }
    write_value<S>(target, box_z, box_y, box_x, count > 0 && is_missing(mean) ? present : mean);
  });
}

}  // namespace

bool decode_coarse_block(TurboWorkspace& workspace, const TurboBlock& block, TurboRecord record,
                         int factor, const Fills& missing, const View& target) {
  const Type type = block.values.type;
  const RecordHead head = RecordHead::of(record.words[0]);
  // Near the ends of a wide integer type, a mean that overshoots could not be told from a wrap.
  const bool is_even =
      is_float(type) ? is_linear(type, block.error_mode) && !head.is_exact : size_of(type) < 4;
  const bool is_direct = head.kind == RecordKind::kCoded && is_even && !head.has_common() &&
                         !block.is_flat && !block.by_plane;
  const bool is_constant = head.kind == RecordKind::kConstant;
  if (!decode_turbo_block(workspace, block, record,
                          is_direct || is_constant ? trailing_zeros(factor) : 0))
    return false;
  with_storage(type, [&]<class S>(S) {
    if (is_constant) {
      for_each_place({}, target.shape, [&](int z, int y, int x) {
        write_bits(target, z, y, x, workspace.state.head.common);
      });
    } else if (is_direct) {
      write_smooth_part<std::conditional_t<S::kFloat, LinearLattice<S>, CountingLattice<S>>>(
          workspace, block, factor, target);
    } else {
      average<S>(block, factor, missing, target);
    }
  });
  return true;
}

}  // namespace cubelet::cpu
