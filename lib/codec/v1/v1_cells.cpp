#include "codec/v1/v1_cells.hpp"

#include "codec/v1/v1_bits.hpp"
#include "codec/v1/v1_class_model.hpp"
#include "codec/v1/v1_dispatch.hpp"

namespace cubelet::v1 {
namespace {

constexpr int kCellValues = kCellEdge * kCellEdge * kCellEdge;
constexpr uint64_t kMaxVarintBytes = 10;

struct V1Packing {
  // `kind` is not 0.
  explicit V1Packing(int kind)
      : dense(kind >= kFirstDenseClass),
        section(dense ? kFirstDenseClass - 1 + (kind & 1) : kind - 1),
        width(dense ? 8 : 1 << (kind >> 1)),
        low_planes(dense ? (kind - kFirstDenseClass) >> 1 : 0) {}

  [[nodiscard]] int symbol_bytes(int count) const { return divide_up(count * width, 8); }

  bool dense;
  int section;
  int width;  // of a symbol, in bits
  int low_planes;
};

template <class Word>
class Unpacker {
 public:
  static CUBELET_HOST_DEVICE void run(CellSections& in, const V1Block& block, Word* codes) {
    for (int z = 0; z < block.shape.z; ++z) {
      std::fill_n(codes + tile_place(z, 0, 0), block.shape.y * kEdge, 0);
    }
    Unpacker unpacker(in);
    for (int cell = 0; cell < kBlockCells; ++cell) {
      if (block.classes[cell] == 0) continue;
      const Shape shape = block.cell_shape(cell);
      unpacker.read_cell(V1Packing(block.classes[cell]), static_cast<int>(shape.count()));
      const auto [z, y, x] = V1Block::cell_corner(cell);
      unpacker.place(shape, codes + tile_place(z, y, x));
    }
    in.signs.bytes(divide_up<uint64_t>(unpacker.sign_count_, 8));
  }

 private:
  explicit Unpacker(CellSections& in) : in_(in) {}

  CUBELET_HOST_DEVICE void read_cell(V1Packing packing, int count) {
    const std::byte* packed =
        in_.symbols[packing.section].bytes(packing.symbol_bytes(count)).data();
    if (packing.dense) {
      for (int i = 0; i < kCellValues; ++i) numbers_[i] = static_cast<Word>(packed[i]);
    } else if (packing.width == 4) {
      spread<4>(packed);
    } else if (packing.width == 2) {
      spread<2>(packed);
    } else {
      spread<1>(packed);
    }
    std::fill(numbers_ + count, numbers_ + kCellValues, 0);
    // An escape can wrap a magnitude round to 0, so the signed places are found before it.
    const uint64_t signed_places = packing.dense ? 0 : ~where_equal(0);
    if (packing.width > 1) {
      for (uint64_t left = where_equal((1 << packing.width) - 1); left != 0; left &= left - 1) {
        numbers_[trailing_zeros(left)] += static_cast<Word>(in_.escapes.varint());
      }
    }
    if (packing.dense) {
      add_low_planes(packing.low_planes, divide_up(count, 8));
    } else {
      add_signs(signed_places);
    }
  }

  template <int kWidth>
  CUBELET_HOST_DEVICE void spread(const std::byte* packed) {
    constexpr int kPerWord = 32 / kWidth;
    for (int first = 0; first < kCellValues; first += kPerWord, packed += 4) {
      const auto word = static_cast<uint32_t>(load_word(packed));
      for (int i = 0; i < kPerWord; ++i) {
        numbers_[first + i] = word >> (i * kWidth) & ((1U << kWidth) - 1);
      }
    }
  }

  [[nodiscard]] CUBELET_HOST_DEVICE uint64_t where_equal(Word number) const {
    uint64_t places = 0;
    for (int half = 0; half < kCellValues; half += 32) {
      uint32_t part = 0;
      for (int i = 0; i < 32; ++i) part |= (numbers_[half + i] == number ? 1U : 0U) << i;
      places |= uint64_t{part} << half;
    }
    return places;
  }

  CUBELET_HOST_DEVICE void add_low_planes(int plane_count, int64_t plane_bytes) {
    const std::byte* planes = in_.low_bits.bytes(plane_count * plane_bytes).data();
    for (int plane = plane_count - 1; plane >= 0; --plane) {
      const uint64_t bits = load_word(planes + plane * plane_bytes);
      for (int half = 0; half < kCellValues; half += 32) {
        const auto part = static_cast<uint32_t>(bits >> half);
        for (int i = 0; i < 32; ++i) numbers_[half + i] = numbers_[half + i] * 2 + (part >> i & 1);
      }
    }
    for (Word& number : numbers_) number = static_cast<Word>(unzigzag(number));
  }

  CUBELET_HOST_DEVICE void add_signs(uint64_t places) {
    const ByteSpan rest = in_.signs.rest();
    const std::byte* first = rest.data() + sign_count_ / 8;
    const uint64_t skip = sign_count_ % 8;
    sign_count_ += count_ones(places);
    require(sign_count_ <= 8 * rest.size(), "a part of it ends early");
    uint64_t signs = load_word(first) >> skip | load_word(first + 1) << (8 - skip);
    for (; places != 0; places &= places - 1, signs >>= 1) {
      const auto negative = static_cast<Word>(signs & 1);
      Word& number = numbers_[trailing_zeros(places)];
      number = (number ^ (0 - negative)) + negative;
    }
  }

  CUBELET_HOST_DEVICE void place(Shape shape, Word* corner) const {
    const Word* next = numbers_;
    for (int z = 0; z < shape.z; ++z) {
      for (int y = 0; y < shape.y; ++y, next += shape.x) {
        Word* row = corner + tile_place(z, y, 0);
        if (shape.x == kCellEdge) {
          std::memcpy(row, next, kCellEdge * sizeof(Word));
        } else {
          std::copy_n(next, shape.x, row);
        }
      }
    }
  }

  CellSections& in_;
  uint64_t sign_count_ = 0;
  alignas(64) Word numbers_[kCellValues] = {};
};

}  // namespace

void read_class_lists(ByteReader& body, Outline& outline, SectionReader& sections) {
  constexpr int kTop = 15;  // a nibble that leaves the rest of its class to the third list
  std::array<V1Section, 3> lists;
  for (V1Section& list : lists) list.load(body, outline.blocks.size() * kBlockCells, sections);
  auto& [used_rows, nibbles, excess] = lists;
  for (V1Block& block : outline.blocks) {
    if (block.mode == V1Mode::kConstant) continue;
    for (uint64_t left = used_rows.fixed(8); left != 0; left &= left - 1) {
      const uint64_t row = nibbles.fixed(kCellsAcross / 2);
      for (int x = 0; x < kCellsAcross; ++x) {
        const int cell = trailing_zeros(left) * kCellsAcross + x;
        int kind = static_cast<int>(row >> (4 * x) & kTop);
        if (kind == kTop) kind += excess.byte();
        require(kind < class_count(outline.scale.wide), kBadClass);
        require(kind == 0 || block.cell_shape(cell).count() > 0, kCellOutside);
        block.classes[cell] = static_cast<uint8_t>(kind);
      }
    }
  }
  require(std::ranges::all_of(lists, &V1Section::at_end), "it has classes that no block uses");
}

CellSections::CellSections(ByteReader& body, std::span<const V1Block> blocks,
                           SectionReader& sections) {
  uint64_t code_count = 0;
  uint64_t low_bytes = 0;
  for (const V1Block& block : blocks) {
    for (int cell = 0; cell < kBlockCells && block.mode != V1Mode::kConstant; ++cell) {
      if (block.classes[cell] == 0) continue;
      const uint64_t count = block.cell_shape(cell).count();
      code_count += count;
      low_bytes += V1Packing(block.classes[cell]).low_planes * divide_up<uint64_t>(count, 8);
    }
  }
  // The sections together have at most a byte for each code.
  uint64_t symbol_bytes = code_count;
  for (V1Section& section : symbols) {
    section.load(body, symbol_bytes, sections);
    symbol_bytes -= section.rest().size();
  }
  signs.load(body, code_count, sections);
  low_bits.load(body, low_bytes, sections);
  escapes.load(body, code_count * kMaxVarintBytes, sections);
}

template <class Word>
void CellSections::unpack(const V1Block& block, Word* codes) {
  run_vectorised<Unpacker<Word>::run>(*this, block, codes);
}

template void CellSections::unpack(const V1Block&, uint32_t*);
template void CellSections::unpack(const V1Block&, uint64_t*);

bool CellSections::at_end() const {
  return std::ranges::all_of(symbols, &V1Section::at_end) && signs.at_end() && low_bits.at_end() &&
         escapes.at_end();
}

}  // namespace cubelet::v1
