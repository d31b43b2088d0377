#include "formats/anatomy/placement.hpp"

#include <queue>

#include "formats/io/failure.hpp"

namespace cubelet {
namespace {

// Stretches of one size, at a fixed distance.
struct Comb {
  uint64_t offset;
  uint64_t size_bytes;
  uint64_t count = 1;
  uint64_t stride_bytes = 0;

  bool operator<(const Comb& other) const { return offset > other.offset; }  // the first on top
};

// Cells may cut this axis and the next. They are whole along the later ones.
size_t row_axis_of(const Dims& cell) {
  return std::ranges::find_if(cell, [](uint64_t length) { return length > 1; }) - cell.begin();
}

// The bytes of a cell that lie within the array, which may end inside it.
Comb comb_of_cell(const Placement& array, const Dims& count, uint64_t offset) {
  if (count == array.cell) return {offset, array.cell_bytes()};
  const size_t axis = row_axis_of(array.cell);
  const uint64_t row_bytes = product(count, array.element.size()) / count[axis];
  return {offset, row_bytes, count[axis], array.cell_bytes() / array.cell[axis]};
}

void for_each_comb(const Placement& array, const std::function<void(Comb)>& visit) {
  for (const Extent& cell : array.packed_cells) visit({cell.offset, cell.size});
  if (array.runs.empty()) return;
  const GridOf<Dims> grid(Slab::whole(array.shape), array.cell);
  const bool is_in_order = array.is_in_order();
  uint64_t ordinal = 0;
  for (const CellRun& run : array.runs) {
    if (is_in_order) {
      visit({run.offset, array.cell_bytes(), run.count, run.stride_bytes});
      continue;
    }
    for (uint64_t i = 0; i < run.count; ++i) {
      visit(comb_of_cell(array, grid[ordinal++].count, run.offset + i * run.stride_bytes));
    }
  }
}

bool has_sound_cells(const Placement& array) {
  const size_t rank = array.shape.size();
  if (rank > kMaxRank || array.cell.size() != rank || product(array.cell) == 0) return false;
  for (size_t axis = row_axis_of(array.cell) + 2; axis < rank; ++axis) {
    if (array.cell[axis] != array.shape[axis]) return false;
  }
  const uint64_t cell_count = product(grid_of(array.shape, array.cell));
  if (array.is_packed()) return array.runs.empty() && array.packed_cells.size() == cell_count;
  uint64_t left = cell_count;
  for (const CellRun& run : array.runs) {
    if (run.count == 0 || run.count > left || (run.count > 1 && run.stride_bytes == 0))
      return false;
    left -= run.count;
  }
  return left == 0 && array.packed_cells.empty();
}

}  // namespace

Placement Placement::dense(Element element, const Dims& shape, uint64_t offset) {
  if (product(shape) == 0) return {element, shape, filled_like(shape, 1)};
  return {element, shape, shape, {{offset}}};
}

void Placement::add_cell(uint64_t offset) {
  if (!runs.empty() && offset > runs.back().offset) {
    CellRun& last = runs.back();
    if (last.count == 1) last.stride_bytes = offset - last.offset;
    if (offset - last.offset == last.count * last.stride_bytes) {
      ++last.count;
      return;
    }
  }
  runs.push_back({offset});
}

bool Placement::is_in_order() const {
  const size_t first = row_axis_of(cell);
  if (first == cell.size()) return true;
  return shape[first] % cell[first] == 0 && std::ranges::equal(std::span(cell).subspan(first + 1),
                                                               std::span(shape).subspan(first + 1));
}

void Placement::require_within(uint64_t file_bytes) const {
  constexpr const char* kValues = "its values";
  product(shape, element.size());  // refuses a size that overflows
  const bool is_ibm_sound =
      coding != ValueCoding::kIbmFloat || (element.type == Type::kF32 && is_in_order());
  if (!has_sound_cells(*this) || !is_ibm_sound)
    throw Failure("the places of its values do not fit their shape");
  for (const CellRun& run : runs) {
    require_in_file({run.offset, product({run.count - 1, run.stride_bytes})}, file_bytes, kValues);
  }
  for_each_comb(*this, [&](const Comb& comb) {
    const uint64_t span = product({comb.count - 1, comb.stride_bytes}) + comb.size_bytes;
    require_in_file({comb.offset, span}, file_bytes, kValues);
    if (comb.count > 1 && comb.stride_bytes < comb.size_bytes) throw Failure("its values overlap");
  });
}

void require_in_file(Extent part, uint64_t file_bytes, std::string_view what) {
  if (part.offset <= file_bytes && part.size <= file_bytes - part.offset) return;
  throw Failure(
      "it is cut short, or its header is wrong: it has {} bytes, and {} would need {:.0f}",
      file_bytes, what, static_cast<Real>(part.offset) + static_cast<Real>(part.size));
}

void for_each_gap(const std::vector<const Placement*>& arrays, uint64_t file_bytes,
                  const std::function<void(Extent)>& visit) {
  std::vector<Comb> all;
  for (const Placement* array : arrays) {
    for_each_comb(*array, [&](Comb comb) {
      if (comb.stride_bytes == comb.size_bytes) comb = {comb.offset, comb.size_bytes * comb.count};
      const bool follows = !all.empty() && all.back().count == 1 && comb.count == 1 &&
                           all.back().offset + all.back().size_bytes == comb.offset;
      follows ? void(all.back().size_bytes += comb.size_bytes) : all.push_back(comb);
    });
  }
  std::priority_queue<Comb> combs({}, std::move(all));
  uint64_t reached = 0;
  while (!combs.empty()) {
    Comb comb = combs.top();
    combs.pop();
    if (comb.offset < reached) throw Failure("two of its arrays overlap at byte {}", comb.offset);
    if (comb.offset > reached) visit({reached, comb.offset - reached});
    reached = comb.offset + comb.size_bytes;
    comb.offset += comb.stride_bytes;
    if (--comb.count > 0) combs.push(comb);
  }
  if (reached < file_bytes) visit({reached, file_bytes - reached});
}

}  // namespace cubelet
