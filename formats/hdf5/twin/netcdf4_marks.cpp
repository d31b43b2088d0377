#include "formats/hdf5/twin/netcdf4_marks.hpp"

#include <fmt/format.h>

#include <set>

#include "formats/hdf5/library/number_types.hpp"
#include "formats/hdf5/record.hpp"

namespace cubelet::h5 {
namespace {

constexpr const char* kWriteMark = "write an attribute";

void put_attribute(hid_t object, const char* name, hid_t type, hid_t space, const void* values) {
  Handle attribute(H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT), kWriteMark);
  if (H5Sget_simple_extent_npoints(space) > 0) check(H5Awrite(attribute, type, values), kWriteMark);
  attribute.close();
}

void put_list(hid_t object, const char* name, hid_t type, size_t count, const void* values) {
  const Handle space =
      count > 0 ? space_of({count}, {count}) : Handle(H5Screate(H5S_NULL), kWriteMark);
  put_attribute(object, name, type, space, values);
}

void put_letters(hid_t object, const char* name, size_t size, const void* letters) {
  const Handle type(H5Tcopy(H5T_C_S1), kWriteMark);
  if (size == 0) return put_list(object, name, type, 0, nullptr);
  check(H5Tset_size(type, size), kWriteMark);
  put_attribute(object, name, type, space_of({}, {}), letters);
}

// An item of a scale's REFERENCE_LIST.
struct ScaleUser {
  hobj_ref_t dataset;
  int32_t dimension;
  int32_t unused = 0;
};

void mark_as_scale(hid_t scale, const std::string& name, int32_t number,
                   const std::vector<ScaleUser>& users) {
  constexpr char kClass[] = "DIMENSION_SCALE";
  put_letters(scale, "CLASS", sizeof kClass, kClass);
  put_letters(scale, "NAME", name.size() + 1, name.c_str());
  put_attribute(scale, "_Netcdf4Dimid", H5T_NATIVE_INT32, space_of({}, {}), &number);
  if (users.empty()) return;
  const Handle type(H5Tcreate(H5T_COMPOUND, sizeof(ScaleUser)), kWriteMark);
  check(H5Tinsert(type, "dataset", offsetof(ScaleUser, dataset), H5T_STD_REF_OBJ), kWriteMark);
  check(H5Tinsert(type, "dimension", offsetof(ScaleUser, dimension), H5T_NATIVE_INT32), kWriteMark);
  put_list(scale, "REFERENCE_LIST", type, users.size(), users.data());
}

// It holds no values.
void create_bare_scale(TargetFile& target, const NamedAxis& axis) {
  const DatasetStorage storage =
      axis.is_unlimited ? DatasetStorage{H5D_CHUNKED, {1024}, {}} : DatasetStorage{};
  const Handle space = space_of({axis.length}, {axis.is_unlimited ? H5S_UNLIMITED : axis.length});
  Dataset scale = target.create_dataset(H5T_IEEE_F32BE, space, storage, nullptr);
  target.link(scale.id, "/" + axis.name);
  scale.id.close();
}

}  // namespace

void write_annotations(hid_t object, const std::vector<Annotation>& annotations) {
  constexpr std::string_view kTaken[] = {"DIMENSION_LIST", "REFERENCE_LIST", "_Netcdf4Dimid",
                                         "_NCProperties",  "_nc3_strict",    "_Netcdf4Coordinates",
                                         kRecordName};
  const Lock lock;
  for (const auto& [name, element, values] : annotations) {
    const bool is_users = name == "CLASS" || name == "NAME";
    const std::string free_name = is_users ? name + "_" : name;
    if (std::ranges::count(kTaken, name) > 0 ||
        (is_users && std::ranges::count(annotations, free_name, &Annotation::name) > 0)) {
      continue;
    }
    element ? put_list(object, free_name.c_str(), type_of(*element),
                       values.size() / element->size(), values.data())
            : put_letters(object, free_name.c_str(), values.size(), values.data());
  }
}

void write_dimensions(TargetFile& target, const Anatomy& anatomy) {
  const Lock lock;
  const std::vector<NamedAxis>& axes = *anatomy.axes;
  const auto open = [&](const std::string& path) {
    return Handle(H5Dopen2(target.id(), path.c_str(), H5P_DEFAULT), kWriteMark);
  };
  const auto reference_to = [&](const std::string& path) {
    hobj_ref_t reference = 0;
    check(H5Rcreate(&reference, target.id(), path.c_str(), H5R_OBJECT, -1), kWriteMark);
    return reference;
  };
  std::set<std::string> paths;
  for (const PlacedArray& array : anatomy.arrays) paths.insert(array.name);
  std::vector<hobj_ref_t> scales;
  for (const NamedAxis& axis : axes) {
    if (!paths.contains("/" + axis.name)) create_bare_scale(target, axis);
    scales.push_back(reference_to("/" + axis.name));
  }
  std::vector<std::vector<ScaleUser>> users(axes.size());
  const Handle list_type(H5Tvlen_create(H5T_STD_REF_OBJ), kWriteMark);
  for (const PlacedArray& array : anatomy.arrays) {
    if (array.axes.empty()) continue;
    const Handle dataset = open(array.name);
    const std::vector<int32_t> numbers(array.axes.begin(), array.axes.end());
    put_list(dataset, "_Netcdf4Coordinates", H5T_NATIVE_INT32, numbers.size(), numbers.data());
    if (array.name == "/" + axes[array.axes[0]].name) continue;  // it is that scale
    std::vector<hvl_t> lists;
    for (const size_t axis : array.axes) {
      users[axis].push_back({reference_to(array.name), static_cast<int32_t>(lists.size())});
      lists.push_back({1, &scales[axis]});
    }
    put_list(dataset, "DIMENSION_LIST", list_type, lists.size(), lists.data());
  }
  for (size_t i = 0; i < axes.size(); ++i) {
    const std::string path = "/" + axes[i].name;
    const std::string name =
        paths.contains(path)
            ? axes[i].name
            : fmt::format("This is a netCDF dimension but not a netCDF variable.{:10}",
                          axes[i].length);
    mark_as_scale(open(path), name, static_cast<int32_t>(i), users[i]);
  }
}

}  // namespace cubelet::h5
