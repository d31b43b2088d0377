// A file of arrays: the only view that jobs have of any format.
#pragma once

#include <memory>

#include "api/cubelet.hpp"
#include "formats/array/brick_array.hpp"
#include "formats/array/flat.hpp"
#include "formats/conventions/conventions.hpp"
#include "formats/io/file_link.hpp"
#include "formats/io/file_state.hpp"
#include "formats/io/pending_file.hpp"
#include "formats/io/salvage.hpp"

namespace cubelet {

struct ForeignFormat;

struct InputOptions {
  std::optional<FlatLayout> raw;  // describes any input that does not describe itself
  bool salvage = false;
  Crashes crashes{};
  uint64_t memory_bytes = 0;  // raises the limit on what is read in one piece
};

struct InputFile {
  std::string path;
  InputOptions options;
  File file;
  FileState state;  // before any of it was read
};

// A dataset. The one array of a raw or .npy file is named "/data".
struct Entry {
  std::string name;
  std::vector<std::string> aliases;
  Dims shape;
  std::optional<Element> element;  // nothing unless it holds plain numbers
  bool compressed = false;
  bool indirect = false;               // virtual, or stored in other files
  std::string missing_filter{};        // names a filter of its that is not installed
  size_t key = 0;                      // by which its container finds it; they rise
  bool is_picture = false;             // its format holds nothing but measured images
  const char* why_no_bound = nullptr;  // if its values may not be the numbers that the file means

  [[nodiscard]] std::string label() const { return "dataset " + name; }
  // As the user knows it: without the axis of complex parts.
  [[nodiscard]] Dims own_shape() const { return element ? element->without_parts(shape) : shape; }
  [[nodiscard]] size_t rank() const { return own_shape().size(); }
  // True if a bound applies to it without a pattern.
  [[nodiscard]] bool is_volume() const { return rank() >= (is_picture ? 2 : 3); }
  // For numeric datasets.
  [[nodiscard]] uint64_t size_bytes() const { return product(shape, element->size()); }
};
using Entries = std::vector<const Entry*>;  // in their container's order

// How a dataset lies in its file.
struct Footprint {
  uint64_t stored_bytes = 0;  // in this file
  Dims chunk{};               // empty unless it is chunked
  std::vector<std::string> filters{};
  std::optional<size_t> frame_axis{};  // of its bricks
  uint64_t blank_bits = 0;             // what a value reads as that was never written
  bool too_sparse = false;             // to be read chunk by chunk
};

// What a compressed dataset says of itself.
struct Record {
  Guarantee guarantee;
  MissingValues missing{};
  bool had_holes = false;           // some chunks had never been written
  std::vector<uint64_t> marks{};    // exact as the fills are, but they count as data
  std::optional<Interval> range{};  // of the values before they were coded, if that is known
};

inline constexpr const char* kRecordName = "cubelet_record";
// The attribute of a restored dataset that is not what it was.
inline constexpr const char* kLossName = "cubelet_loss";

// What follows a file's own data.
struct Ending {
  SealState seal = SealState::kAbsent;
  uint64_t body_bytes = 0;      // the file's length without its seal
  uint64_t trailing_bytes = 0;  // among those, after the format's data
};

// Where a compressed file keeps all of its original's bytes that are not values.
struct Remainder {
  ReadBytes read;
  uint64_t size_bytes = 0;
};

// A new dataset of bricks. Unless it is finished, the original is copied in its place.
class BrickStore {
 public:
  virtual ~BrickStore() = default;
  // Drops any bricks that it has.
  virtual void begin(const Record& expected) = 0;
  virtual void put(const Dims& corner, ByteSpan brick) = 0;
  // As BrickSink::expect.
  virtual void expect(uint64_t /*size_bytes*/) {}
  // Returns the bytes of the bricks.
  virtual uint64_t finish(const Record& record) = 0;
};

// What a compressed copy needs from the job that writes it.
struct Compressing {
  using MakeStore = std::function<BrickStore&(const BrickChunk&)>;

  Entries entries{};
  // Comes for each index of those, rising. False if it has finished no store.
  std::function<bool(size_t index, const MakeStore&)> encode{};
  bool is_portable = false;  // the stores get chunks under shuffle and gzip, in place of bricks
};

// The same for a decompressed one.
struct Restoring {
  using Fill = std::function<void(ArrayWriter&, bool skip_holes)>;
  using Work = std::function<void(size_t index, const Fill&)>;

  Entries entries;
  std::function<Dims(const Entry&)> shape_of;  // what is wanted of it
  bool extracts = false;                       // the entries alone, and not the whole file
  bool restore_filters = true;
  bool record_loss = true;
  // Calls `work` for each index of some of the entries, perhaps on several threads.
  std::function<void(const Entries& some, const Work& work)> for_each;
};

struct StructureDifference {
  std::vector<std::string> differences;  // each names its place, and speaks of the other file
  uint64_t compared_count = 0;           // links and attributes
};

inline constexpr const char* kEncodedAlready =
    "holds an array that is encoded already; decompress it first";
inline constexpr const char* kNotCompressed = "is not an HDF5 file, so it is not compressed";

// Failures do not name the file: the caller does that. A format overrides what it has.
class Container {
 public:
  explicit Container(InputFile input)
      : input_(std::move(input)), salvage_(input_.options.salvage, input_.options.crashes) {}
  virtual ~Container() = default;

  [[nodiscard]] const std::string& path() const { return input_.path; }
  [[nodiscard]] const InputOptions& options() const { return input_.options; }
  [[nodiscard]] const File& file() const { return input_.file; }
  [[nodiscard]] const FileState& state() const { return input_.state; }
  [[nodiscard]] Salvage& salvage() const { return salvage_; }
  // Throws Failure if the file has been written to since it was opened.
  void require_unchanged() const;

  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  // The files that links and indirect datasets name.
  [[nodiscard]] const std::vector<FileLink>& linked_files() const { return linked_files_; }
  // True if it is one array with no name of its own, and perhaps that array's mask.
  [[nodiscard]] virtual bool is_bare() const { return true; }
  [[nodiscard]] bool is_encoded() const { return is_bare() && entries_.front().compressed; }
  // Null unless it is classic netCDF, TIFF or the like.
  [[nodiscard]] virtual const ForeignFormat* foreign_format() const { return nullptr; }
  // What may be one, if it was made from such a file. It must not outlive this.
  [[nodiscard]] virtual std::optional<Remainder> remainder() const { return {}; }
  [[nodiscard]] virtual Ending ending() const { return {.body_bytes = file().size()}; }
  [[nodiscard]] virtual Footprint footprint(const Entry& entry) const = 0;
  [[nodiscard]] virtual uint64_t index_bytes(const Entry& /*entry*/) const { return 0; }

  // Null if it has none.
  [[nodiscard]] virtual std::unique_ptr<AttributeSet> attributes(const Entry& /*entry*/) const {
    return nullptr;
  }
  // What those of a numeric entry say of its values.
  [[nodiscard]] Declared declared(const Entry& entry) const;
  // What its values have lost on earlier trips, as far as that can be read.
  [[nodiscard]] virtual std::optional<Loss> earlier_loss(const Entry& /*entry*/) const {
    return {};
  }
  // Nothing unless it is compressed or was made portable, and says how.
  [[nodiscard]] virtual std::optional<Record> record(const Entry& /*entry*/) const { return {}; }
  [[nodiscard]] std::optional<Guarantee> guarantee(const Entry& entry) const;
  // By its record or else its attributes, and with `more`.
  [[nodiscard]] MissingValues missing_values(const Entry& entry,
                                             const std::vector<Real>& more = {}) const;

  // For a numeric entry; a BrickArray if that is compressed. It must not outlive this or the codec.
  [[nodiscard]] virtual std::unique_ptr<ArrayReader> reader(const Entry& entry,
                                                            const Codec& codec) const = 0;
  [[nodiscard]] std::unique_ptr<BrickArray> bricks(const Entry& entry, const Codec& codec) const;

  // These two write HDF5, and leave it to the caller to commit. The first seals it. A format
  // that has no use for one refuses.
  virtual void write_compressed(PendingFile& output, const Compressing& job,
                                const Observer& observer) const;
  virtual void write_restored(PendingFile& output, const Restoring& job,
                              const Observer& observer) const;
  // All but the values of `measured`. With `picked`, only those count.
  [[nodiscard]] virtual StructureDifference compare_structure(
      const Container& /*other*/, const std::optional<Entries>& /*picked*/,
      const Entries& /*measured*/) const {
    return {};
  }
  // The same with the roles swapped, for a file that may have been restored from `archive`.
  [[nodiscard]] virtual StructureDifference compare_with_archive(
      const Container& /*archive*/, const Entries& /*measured*/) const {
    return {{"it is of another format than the original"}};
  }

 protected:
  // Adds what the format says of an entry's values in other ways than by attributes.
  virtual void amend(const Entry& /*entry*/, Declared& /*declared*/) const {}
  // Shows the attributes of every object, groups too.
  virtual void note_attributes(Conventions& /*conventions*/) const {}

  std::vector<Entry> entries_;
  std::vector<FileLink> linked_files_;

 private:
  InputFile input_;
  mutable Salvage salvage_;
  mutable std::optional<Conventions> conventions_;
};

// A slab as dense values in native byte order.
std::vector<std::byte> read_values(ArrayReader& reader, Element element, const Slab& slab);

// The writer has the region's corner as its origin, and gets whole chunks of its own or else of the
// reader's.
void copy_array(ArrayReader& reader, Element element, const Slab& region, ArrayWriter& writer);

}  // namespace cubelet
