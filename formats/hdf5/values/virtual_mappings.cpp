#include "formats/hdf5/values/virtual_mappings.hpp"

#include <climits>

#include "formats/io/failure.hpp"
#include "formats/io/file_link.hpp"

namespace cubelet::h5 {
namespace {

constexpr const char* kMap = "read its mappings";

// Blocks of one shape, evenly spaced.
struct Regular {
  std::array<hsize_t, kMaxRank> start{}, stride{}, count{}, block{};

  static std::optional<Regular> of(hid_t space) {
    if (H5Sget_select_type(space) != H5S_SEL_HYPERSLABS || H5Sis_regular_hyperslab(space) <= 0) {
      return std::nullopt;
    }
    Regular all;
    check(H5Sget_regular_hyperslab(space, all.start.data(), all.stride.data(), all.count.data(),
                                   all.block.data()),
          kMap);
    return all;
  }

  void select_in(hid_t space, H5S_seloper_t how) const {
    check(H5Sselect_hyperslab(space, how, start.data(), stride.data(), count.data(), block.data()),
          kMap);
  }
};

// A regular selection that goes on without end along one axis.
class Endless {
 public:
  static std::optional<Endless> of(hid_t space) {
    std::optional<Regular> all = Regular::of(space);
    if (!all) return std::nullopt;
    for (int axis = 0; axis < H5Sget_simple_extent_ndims(space); ++axis) {
      if (all->count[axis] == H5S_UNLIMITED) return Endless(*all, axis);
      if (all->block[axis] != H5S_UNLIMITED) continue;
      all->stride[axis] = all->block[axis] = 1;  // the same points, as blocks of one index
      return Endless(*all, axis);
    }
    return std::nullopt;
  }

  [[nodiscard]] uint64_t block_length() const { return all_.block[axis_]; }

  // How many of the selected indices along the axis lie within a shape.
  [[nodiscard]] uint64_t indices_within(const Dims& shape) const {
    const uint64_t length = shape.at(axis_) - std::min<uint64_t>(shape[axis_], all_.start[axis_]);
    return length / all_.stride[axis_] * block_length() +
           std::min<uint64_t>(length % all_.stride[axis_], block_length());
  }

  // `count` of those indices, from the start of a block on, in a space like `model`.
  [[nodiscard]] Handle select(hid_t model, uint64_t first_block, uint64_t count) const {
    Handle space(H5Scopy(model), kMap);
    check(H5Sselect_none(space), kMap);
    const auto add = [&](uint64_t first, uint64_t blocks, uint64_t length) {
      if (blocks == 0 || length == 0) return;
      Regular part = all_;
      part.start[axis_] += first * all_.stride[axis_];
      part.count[axis_] = blocks;
      part.block[axis_] = length;
      part.select_in(space, H5S_SELECT_OR);
    };
    add(first_block, count / block_length(), block_length());
    add(first_block + count / block_length(), 1, count % block_length());
    return space;
  }

 private:
  Endless(const Regular& all, size_t axis) : all_(all), axis_(axis) {}

  Regular all_;
  size_t axis_;
};

std::string name_of(decltype(H5Pget_virtual_filename)* get, hid_t list, size_t index) {
  std::string name(check(get(list, index, nullptr, 0), kMap), 0);
  check(get(list, index, name.data(), name.size() + 1), kMap);
  return name;
}

Handle source_selection(hid_t list, size_t index) {
  // libhdf5 may fail to give a selection of everything, whose rank it does not know.
  const hid_t id = H5Pget_virtual_srcspace(list, index);
  if (id < 0) return {};
  Handle space(id, kMap);
  return H5Sget_select_type(space) == H5S_SEL_ALL ? Handle() : std::move(space);
}

Dims own_shape(const Dataset& dataset) {
  return dataset.element ? dataset.element->without_parts(dataset.shape) : dataset.shape;
}

}  // namespace

Slab bounds_of(hid_t selection) {
  const int rank = check(H5Sget_simple_extent_ndims(selection), kMap);
  Slab bounds = Slab::whole(Dims(rank));
  if (H5Sget_select_npoints(selection) <= 0) return bounds;
  std::array<hsize_t, kMaxRank> first{};
  std::array<hsize_t, kMaxRank> last{};
  check(H5Sget_select_bounds(selection, first.data(), last.data()), kMap);
  for (int axis = 0; axis < rank; ++axis) {
    bounds.start[axis] = first[axis];
    bounds.count[axis] = last[axis] - first[axis] + 1;
  }
  return bounds;
}

Handle project(hid_t from, hid_t to, hid_t part) {
  constexpr const char* kProject = "read the values";
  // libhdf5 copies one bound too many from each level of `to`. Only a selection that it has just
  // made from a regular pattern has room for that.
  const Handle anew(H5Scopy(to), kProject);
  if (const std::optional<Regular> regular = Regular::of(to))
    regular->select_in(anew, H5S_SELECT_SET);
  return {H5Sselect_project_intersection(from, anew, part), kProject};
}

std::vector<Mapping> mappings_in(const Dataset& dataset) {
  const hid_t list = dataset.creation;
  const Dims shape = own_shape(dataset);
  size_t count = 0;
  check(H5Pget_virtual_count(list, &count), kMap);
  std::vector<Mapping> mappings;
  for (size_t i = 0; i < count; ++i) {
    const std::string file = name_of(H5Pget_virtual_filename, list, i);
    const std::string path = name_of(H5Pget_virtual_dsetname, list, i);
    const auto add = [&](uint64_t number, Handle target, Slab bounds) -> Mapping& {
      return mappings.emplace_back(Mapping{with_number(file, number), with_number(path, number),
                                           std::move(target), source_selection(list, i),
                                           std::move(bounds)});
    };
    Handle target(H5Pget_virtual_vspace(list, i), kMap);
    const std::optional<Endless> endless = Endless::of(target);
    if (!endless) {
      Slab bounds = bounds_of(target);
      add(0, std::move(target), std::move(bounds));
      continue;
    }
    const uint64_t indices = endless->indices_within(shape);
    if (with_number(file + path, 0) == with_number(file + path, 1)) {
      add(0, std::move(target), bounds_of(endless->select(dataset.space, 0, indices)))
          .is_unlimited = true;
      continue;
    }
    const uint64_t length = endless->block_length();
    const uint64_t blocks = (indices + length - 1) / length;
    for (uint64_t number = 0; number < blocks; ++number) {
      Handle block = endless->select(dataset.space, number, length);
      Slab bounds = bounds_of(block);
      add(number, std::move(block), std::move(bounds));
    }
    add(blocks, {}, Slab::whole(Dims(shape.size()))).is_past_end = true;
  }
  return mappings;
}

FittedMapping fit(const Mapping& mapping, const Dataset& dataset, const Dataset& source) {
  const Dims source_shape = own_shape(source);
  if (mapping.source.is_open() &&
      H5Sget_simple_extent_ndims(mapping.source) != std::ssize(source_shape)) {
    throw Failure("its rank is not the one that is mapped");
  }
  FittedMapping fitted;
  if (mapping.is_unlimited) {
    const auto from = mapping.source.is_open() ? Endless::of(mapping.source) : std::nullopt;
    if (!from) throw Failure("its mapping is damaged");
    const Endless to = *Endless::of(mapping.target);
    const uint64_t count = from->indices_within(source_shape);
    if (count > to.indices_within(own_shape(dataset))) {
      throw Failure("it holds more than it did when the virtual dataset was opened");
    }
    fitted = {to.select(dataset.space, 0, count), from->select(source.space, 0, count)};
  } else {
    fitted = {Handle(H5Scopy(mapping.target), kMap),
              Handle(H5Scopy(mapping.source.is_open() ? mapping.source : source.space), kMap)};
    check(H5Sextent_copy(fitted.target, dataset.space), kMap);
    check(H5Sextent_copy(fitted.source, source.space), kMap);
  }
  if (H5Sget_select_npoints(fitted.source) != H5Sget_select_npoints(fitted.target) ||
      H5Sselect_valid(fitted.source) <= 0) {
    throw Failure("its shape, {}, is not the one that is mapped", shape_text(source_shape));
  }
  return fitted;
}

}  // namespace cubelet::h5
