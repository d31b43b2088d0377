#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "base/fold.hpp"
#include "formats/array/flat.hpp"
#include "formats/io/failure.hpp"
#include "formats/io/seal.hpp"
#include "formats/npy/npy.hpp"
#include "pipeline/layout.hpp"

namespace cubelet {
namespace {

constexpr Element kIndex{Type::kU32};

class Dice {
 public:
  uint64_t roll(uint64_t least, uint64_t most) { return least + engine_() % (most - least + 1); }

  Dims shape(uint64_t longest) {
    Dims dims(roll(1, 5));
    for (uint64_t& length : dims) length = roll(1, longest);
    return dims;
  }

  Slab slab(const Dims& dims) {
    Slab part = Slab::whole(dims);
    for (size_t i = 0; i < dims.size(); ++i) {
      if (roll(0, 2) == 0) continue;
      part.start[i] = roll(0, dims[i] - 1);
      part.count[i] = roll(1, dims[i] - part.start[i]);
    }
    return part;
  }

  BrickChunk chunk(const Dims& dims) {
    BrickChunk found{slab(dims).count};
    if (roll(0, 2) > 0) found.frame_axis = roll(0, dims.size() - 1);
    return found;
  }

 private:
  std::mt19937_64 engine_{1};
};

// An array in which each value is its own place, counted from 1.
struct Counting {
  explicit Counting(const Dims& dims) : shape(dims), values(product(dims)) {
    std::iota(values.begin(), values.end(), 1);
  }
  Strided at(const Slab& slab) {
    return Strided::dense(values.data(), shape, 4).at(slab, Dims(shape.size()));
  }
  std::vector<uint32_t> cut(const Slab& slab) {
    std::vector<uint32_t> part(product(slab.count));
    copy_values(Strided::dense(part.data(), slab.count, 4), at(slab), slab.count, 4, false);
    return part;
  }

  Dims shape;
  std::vector<uint32_t> values;
};

// Whole frames, in the order that a reader of the chunk gets.
std::vector<uint32_t> in_turns(const std::vector<uint32_t>& frames, const BrickLayout& layout) {
  const uint64_t frame_values = frames.size() / layout.brick[0];
  const uint64_t run = layout.frame_run > 0 ? layout.frame_run : frame_values;
  std::vector<uint32_t> chunk(frames.size());
  for (uint64_t i = 0; i < frames.size(); ++i) {
    const uint64_t place = i % frame_values;
    chunk[(place / run * layout.brick[0] + i / frame_values) * run + place % run] = frames[i];
  }
  return chunk;
}

TEST(fold, a_brick_is_a_chunk_with_its_values_in_the_same_order) {
  Dice dice;
  for (int trial = 0; trial < 300; ++trial) {
    Counting array(dice.shape(6));
    const BrickChunk chosen = dice.chunk(array.shape);
    const Dims& chunk = chosen.lengths;
    const Fold fold(kIndex, array.shape, chosen);
    const BrickLayout layout = fold.layout(chunk);
    const Box all = Box::whole(layout.shape);
    uint64_t brick_count = 0;
    for_each_cell(all, layout.brick, [&](const Box& cell) {
      const Box box = cell.meet(all);
      std::vector<uint32_t> held(box.size());
      for (const Fold::Piece& piece : fold.pieces(box, held.data())) {
        copy_values(piece.values, array.at(piece.slab), piece.slab.count, 4, false);
      }
      if (fold.is_tight()) {
        ASSERT_EQ(std::ranges::count(held, 0), 0);
      }
      std::vector<uint32_t> frames(cell.size());
      pipeline::copy_on_host({reinterpret_cast<std::byte*>(held.data()), kIndex.type, box},
                             {reinterpret_cast<std::byte*>(frames.data()), kIndex.type, cell});
      std::vector<uint32_t> dense = in_turns(frames, layout);
      std::erase(dense, 0);
      const Slab expected =
          Slab{fold.chunk_corner(box.start), chunk}.meet(Slab::whole(array.shape));
      ASSERT_EQ(dense, array.cut(expected)) << shape_text(array.shape) << " " << shape_text(chunk);
      ASSERT_EQ(fold.hull(box), expected);
      ++brick_count;
    });
    ASSERT_EQ(brick_count, product(grid_of(array.shape, chunk)));
  }
}

TEST(fold, cover_holds_each_value_of_a_slab_once) {
  Dice dice;
  for (int trial = 0; trial < 300; ++trial) {
    const Dims shape = dice.shape(6);
    const Fold fold(kIndex, shape, dice.chunk(shape));
    const Slab slab = dice.slab(shape);
    std::vector<uint32_t> room(product(shape) << shape.size());
    uint64_t covered = 0;
    for (const Box& box : fold.cover(slab)) {
      for (const Fold::Piece& piece : fold.pieces(box, room.data())) {
        covered += product(piece.slab.meet(slab).count);
      }
    }
    ASSERT_EQ(covered, product(slab.count));
  }
}

TEST(flat, slabs_are_written_and_read_in_place_in_either_byte_order) {
  Dice dice;
  for (int trial = 0; trial < 200; ++trial) {
    Counting array(dice.shape(12));
    File file(memfd_create("flat", 0));
    const FlatLayout layout{{Type::kU32, trial % 2 == 0}, array.shape, 7};
    const auto writer = flat_writer(file, layout);
    const Slab all = Slab::whole(array.shape);
    Dims tile = dice.slab(array.shape).count;
    for (size_t i = 0; i < tile.size(); ++i) tile[i] = std::max(tile[i], array.shape[i] / 2);
    for_each_cell(all, tile,
                  [&](const Slab& cell) { writer->write(cell.meet(all), array.at(cell)); });
    const Slab slab = dice.slab(array.shape);
    std::vector<uint32_t> found(product(slab.count));
    flat_reader(file, layout)->read(slab, Strided::dense(found.data(), slab.count, 4));
    ASSERT_EQ(found, array.cut(slab));
  }
}

TEST(seal, every_bit_outside_the_bricks_counts_and_none_inside) {
  File file(memfd_create("sealed", 0));
  file.write(0, std::vector<std::byte>(100, std::byte{7}));
  append_seal(file, {{50, 10}, {20, 10}, {30, 5}});
  EXPECT_EQ(check_seal(file).body_bytes, 100U);
  for (uint64_t bit = 0; bit < 8 * file.size(); ++bit) {
    const uint64_t at = bit / 8;
    const auto flip = [&] {
      std::byte byte{};
      file.read(at, {&byte, 1});
      byte ^= std::byte{1} << bit % 8;
      file.write(at, {&byte, 1});
    };
    flip();
    const bool in_brick = (at >= 20 && at < 35) || (at >= 50 && at < 60);
    ASSERT_EQ(check_seal(file).state, in_brick ? SealState::kIntact : SealState::kBroken) << bit;
    flip();
  }
}

TEST(npy, header_is_aligned_and_reads_back) {
  const std::string header = npy_header({Type::kF16, true}, {3, 0, 70000});
  const FlatLayout layout = parse_npy_header(header);
  EXPECT_EQ(layout.offset, header.size());
  EXPECT_EQ(layout.offset % 64, 0U);
  EXPECT_EQ(layout.shape, (Dims{3, 0, 70000}));
  EXPECT_EQ(layout.element.name(), "float16be");
}

TEST(npy, cut_overflowing_and_foreign_headers_are_refused) {
  const std::string header = npy_header(kIndex, {3, 4});
  for (size_t size = 0; size < header.size(); ++size) {
    EXPECT_THROW(parse_npy_header(header.substr(0, size)), Failure);
  }
  EXPECT_THROW(parse_npy_header(npy_header(kIndex, {1ULL << 40, 1ULL << 40})), Error);
  EXPECT_THROW(parse_npy_header(npy_header(kIndex, Dims(33, 1))), Failure);
  EXPECT_THROW(parse_npy_header(std::string(header).replace(header.find("u4"), 2, "U4")), Failure);
}

}  // namespace
}  // namespace cubelet
