#include "formats/conventions/known_names.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <sstream>

#include "formats/io/words.hpp"

namespace cubelet {
namespace {

using Globs = std::initializer_list<const char*>;

bool fits_any(const std::string& text, Globs globs) {
  return std::ranges::any_of(globs,
                             [&](const char* glob) { return fnmatch(glob, text.c_str(), 0) == 0; });
}

// One part of a path.
class PathPart {
 public:
  // "refScanID2" has the words "ref", "scan" and "id2": beamlines and stage positions are named so.
  explicit PathPart(const std::string& name) : whole_(lower_case(name)) {
    const auto at = [&](size_t i) {
      return i < name.size() ? static_cast<unsigned char>(name[i]) : 0;
    };
    for (size_t i = 0; i < name.size(); ++i) {
      if (std::isdigit(at(i)) && std::isalpha(at(i - 1))) words_.back() += name[i];
      if (!std::isalpha(at(i))) continue;
      const bool is_plural = at(i + 1) == 's' && !std::islower(at(i + 2));
      const bool starts_word = !std::isalpha(at(i - 1)) ||
                               (std::isupper(at(i)) && (std::islower(at(i - 1)) ||
                                                        (std::islower(at(i + 1)) && !is_plural)));
      if (starts_word) words_.emplace_back();
      words_.back() += whole_[i];
    }
  }

  [[nodiscard]] bool is(Globs globs) const { return fits_any(whole_, globs); }
  [[nodiscard]] bool has(Globs globs) const {
    return std::ranges::any_of(words_,
                               [&](const std::string& word) { return fits_any(word, globs); });
  }

 private:
  std::string whole_;
  std::vector<std::string> words_;
};

bool names_coordinates(const PathPart& name) {
  // Latent heat, and the numbered positions of a microscope's stage.
  if (name.has({"heat"}) || name.is({"position*[0-9]"})) return false;
  return name.has({"lat", "lats", "lon", "lons", "lat[23]", "lon[23]", "latitude*", "longitude*",
                   "geolat*", "geolon*", "coord*", "vertices", "position", "positions"}) ||
         name.is({"[xtuvc]lat", "[xtuvc]lon", "[xtuvc]long"}) ||         // WRF, POP, ICON
         name.is({"xlat_*", "xlong_*"}) ||                               // WRF
         name.is({"glam[tuvf]", "gphi[tuvf]", "gdep[tuvw]*"}) ||         // NEMO
         name.is({"[xyz]cell", "[xyz]edge", "[xyz]vertex", "zgrid"}) ||  // MPAS
         name.is({"[xyz]_rho", "[xy]_psi", "z_w"}) ||                    // ROMS
         name.is({"latixy", "longxy"}) ||                                // CLM
         name.is({"[xy][cv]_[ab]", "[xyz]coord*", "node_[xyz]", "vertex_[xyz]", "[xy][cg]", "xyz",
                  "points"});
}

bool names_grid(const PathPart& name, const AttributeSet& attributes) {
  const bool is_of_wrf = attributes.has("stagger") && attributes.has("MemoryOrder");
  return name.is({"e[12][tuvf]", "e3[tuvwf]", "e3[tuvwf]_*", "e3[uv]w*"}) ||         // NEMO
         name.is({"grid_c[eo][nr][tn]*", "grid_area", "grid_dims", "grid_frac"}) ||  // SCRIP
         name.is({"src_grid_*", "dst_grid_*", "remap_matrix"}) ||                    // SCRIP
         name.is({"elementarea", "area_[ab]", "frac_[ab]"}) ||                       // ESMF
         name.is({"areacell*", "areatriangle", "d[cv]edge", "weightsonedge"}) ||     // MPAS, CMIP
         name.is({"hfac[csw]", "[tu]area"}) ||                                       // MITgcm, POP
         name.is(
             {"grid_[xyz]", "grid_[xyz]t", "cell_area", "cell_volume", "volcello", "mapfac_*"}) ||
         (is_of_wrf && name.is({"hgt", "hgt_m", "phb", "pb", "zn[uw]", "sinalpha", "cosalpha"}));
}

bool names_labels(const PathPart& name) {
  return !name.has({"free"}) && name.has({"label", "labels", "label[0-9]", "segmentation*", "*mask",
                                          "*mask[0-9]", "masks"});
}

}  // namespace

const char* why_name_is_exact(const std::string& path, Element element,
                              const AttributeSet& attributes) {
  std::vector<PathPart> groups;
  std::istringstream parts(path);
  for (std::string part; std::getline(parts, part, '/');) {
    if (!part.empty()) groups.emplace_back(part);
  }
  // Such a dataset goes by the name of its group, as all do in CGNS.
  while (groups.size() > 1 &&
         groups.back().is({"data", " data", "value", "values", "[0-9]", "s[0-9]"})) {
    groups.pop_back();
  }
  if (groups.empty()) return nullptr;
  const PathPart name = groups.back();
  groups.pop_back();
  const auto any_group = [&](const auto& test) { return std::ranges::any_of(groups, test); };

  // Elsewhere these are components, and z is geopotential.
  const bool is_axis = name.is({"[xyz]", "geometry", "nodes"}) && !groups.empty() &&
                       (names_coordinates(groups.back()) ||
                        groups.back().has({"grid", "mesh", "geometry", "nodes"}));
  if (is_axis || names_coordinates(name) ||
      any_group([](const PathPart& group) { return group.is({"gridcoordinates*"}); })) {
    return kCoordinates;
  }
  if (names_grid(name, attributes)) return kGrid;
  if (name.has({"id", "ids", "conn", "connect", "connect[0-9]", "connectivity"})) return kIds;
  if (names_labels(name) || name.is({"lu_index", "xland"})) return kLabels;
  // Of measurements, these words name other things: a refractive index, a number density.
  if (element.kind() == 'f' || attributes.has("scale_factor")) return nullptr;
  if (name.has({"idx", "index", "indices", "indexes", "indptr", "[pu]id", "[pu]ids", "offsets",
                "address", "topology", "elements", "neighbo*", "parent*", "tag", "tags"})) {
    return kIds;
  }
  if (name.has({"seg", "segments", "instances", "class", "classes", "category", "*typ", "type"}) ||
      any_group(names_labels)) {
    return kLabels;
  }
  return name.has({"flag", "flags", "dq", "qc", "qa", "quality", "status", "code", "codes"})
             ? kFlags
             : nullptr;
}

}  // namespace cubelet
