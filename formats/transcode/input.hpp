// Any file that cubelet reads, as a list of arrays: HDF5, compressed or not, .npy, raw, or the
// bytes of `encode`.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "api/cubelet.hpp"
#include "formats/array/array.hpp"
#include "formats/array/bound.hpp"
#include "formats/array/brick_array.hpp"
#include "formats/array/flat.hpp"
#include "formats/io/file_link.hpp"
#include "formats/io/file_state.hpp"
#include "formats/io/salvage.hpp"

namespace cubelet::formats {

namespace h5 {
class Conventions;
class Source;
struct Object;
}  // namespace h5

namespace cluster {
struct Origin;
}
class EncodedArray;
class EncodedFile;

enum class Format { kHdf5, kNpy, kRaw, kEncoded };

// In small letters, without the dot.
std::string extension_of(const std::string& path);

// By its extension, in capitals or not: .npy; .raw, .bin, .dat or a type's short name such as .f32;
// or else HDF5.
Format format_of_name(const std::string& path);

struct InputOptions {
  std::optional<FlatLayout> raw;  // describes any input that is neither HDF5 nor .npy
  bool salvage = false;
  Crashes crashes{};
  uint64_t memory_bytes = 0;  // raises the limit on what is read in one piece
};

// A dataset. The one array of a raw or .npy file is named "/data".
struct Entry {
  std::string name;
  std::vector<std::string> aliases;
  Dims shape;
  std::optional<Element> element;  // nothing unless it holds plain numbers
  bool compressed = false;
  bool indirect = false;                  // virtual, or stored in other files
  std::string missing_filter;             // names a filter of its that is not installed
  const h5::Object* object = nullptr;     // null outside HDF5
  const EncodedArray* encoded = nullptr;  // null outside the bytes of `encode`

  [[nodiscard]] std::string label() const { return "dataset " + name; }
  // As the user knows it: without the axis of complex parts.
  [[nodiscard]] Dims own_shape() const { return element ? element->without_parts(shape) : shape; }
  [[nodiscard]] size_t rank() const { return own_shape().size(); }
  // For numeric datasets.
  [[nodiscard]] uint64_t size_bytes() const { return product(shape, element->size()); }
};

// Failures do not name the file: the caller does that.
class Input {
 public:
  explicit Input(const std::string& path, const InputOptions& options = {});
  ~Input();

  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }

  // These are for numeric entries. A reader must not outlive the input or the codec.
  [[nodiscard]] std::unique_ptr<ArrayReader> reader(const Entry& entry, const Codec& codec) const;
  // The same, for a compressed one.
  [[nodiscard]] std::unique_ptr<BrickArray> bricks(const Entry& entry, const Codec& codec) const;
  [[nodiscard]] cluster::Origin origin_of(const Entry& entry) const;
  // The bits of the finite values that count as missing.
  [[nodiscard]] std::vector<uint64_t> fills(const Entry& entry) const;
  // Values outside it count as missing too.
  [[nodiscard]] std::optional<ValueRange> valid_range(const Entry& entry) const;
  // What a restored dataset says that it has lost.
  [[nodiscard]] std::optional<Loss> recorded_loss(const Entry& entry) const;
  // Nothing unless cubelet compressed the entry.
  [[nodiscard]] std::optional<Guarantee> guarantee(const Entry& entry) const;

  // The files that links and indirect datasets name.
  [[nodiscard]] const std::vector<FileLink>& linked_files() const { return linked_files_; }
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const File& file() const { return file_; }
  // Before any of it was read.
  [[nodiscard]] const FileState& state() const { return state_; }
  [[nodiscard]] Salvage& salvage() const { return salvage_; }
  // Throws Failure if the file has been written to since it was opened.
  void require_unchanged() const;
  // Null unless the file is HDF5.
  [[nodiscard]] const h5::Source* hdf5() const { return source_.get(); }
  [[nodiscard]] bool is_encoded() const { return encoded_ != nullptr; }
  [[nodiscard]] const h5::Conventions& conventions() const;

 private:
  void list_datasets();
  void list_encoded_arrays();
  void refuse_zeroed_seal() const;

  std::string path_;
  InputOptions options_;
  File file_;
  FileState state_;
  mutable Salvage salvage_;
  FlatLayout flat_;
  std::unique_ptr<h5::Source> source_;
  std::unique_ptr<EncodedFile> encoded_;
  mutable std::unique_ptr<h5::Conventions> conventions_;
  std::vector<Entry> entries_;
  std::vector<FileLink> linked_files_;
};

// True if threads may each work on files of their own, which takes a thread-safe libhdf5.
bool may_open_files_at_once();
// "1.14.6", as the program finds it when it runs.
std::string hdf5_version();

// What a file's first bytes or its seal say that it is; raw if they say nothing.
Format format_of_contents(const File& file);

// True for a sound file that only looks like one of cubelet's inputs: classic netCDF, a tar
// archive, macOS's attributes, or a .npy file of several arrays or of values that cubelet cannot
// take.
bool is_beyond_cubelet(const File& file);

// The bits of the values that count as missing, by the file's word or the user's.
std::vector<uint64_t> fills_with(const Input& input, const Entry& entry,
                                 const std::vector<Real>& declared);

// A slab as dense values in native byte order.
std::vector<std::byte> read_values(ArrayReader& reader, Element element, const Slab& slab);

}  // namespace cubelet::formats
