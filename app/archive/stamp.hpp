// What an output says of the input and the settings that it was made from.
#pragma once

#include "app/jobs/compress_file.hpp"
#include "app/jobs/decompress_file.hpp"
#include "formats/io/seal.hpp"

namespace cubelet::app {

// Each stands for a source, its state, and the settings that bear on it. The source is the input
// itself, under whatever name. When an archive is restored, it is the file that was archived.
Stamp stamp_of(const Container& input, const CompressOptions& options,
               const std::vector<std::string>& taken_in);
Stamp stamp_of(const Container& input, const DecompressOptions& options,
               const std::vector<std::string>& taken_in);
Stamp stamp_of_copy(const std::string& path, const File& input, bool restores);

// For an input whose values may have changed without its times showing it.
Stamp unsettled(Stamp stamp);

// What two stamps have in common.
struct Likeness {
  Likeness(Stamp found, Stamp wanted);

  bool source;  // for certain
  bool settings;
  bool version;  // the size and the time of modification, which a copy may keep
  bool all;
};

// A compressed file has its stamp in its seal. Any other output has it in an extended attribute,
// where the file system has those.
struct AttachedStamp {
  Stamp stamp;
  bool same_version;                     // of the output, since it was written
  std::optional<uint64_t> content_hash;  // of the output, as it was written
};

// Comes after the last write, and after the file's time is set.
void attach_stamp(const File& output, Stamp stamp, bool hashes_content);
std::optional<AttachedStamp> attached_stamp(const std::string& output);

// For the output of an input that is deleted under one name and lives on under another. Throws
// Failure if the output cannot take the mark.
void mark_as_only_copy(const std::string& output);
bool is_marked_as_only_copy(const std::string& output);

// True if the file was compressed from a .npy file, as far as its stamp tells.
bool was_npy_file(const std::string& path);

struct ForeignOrigin {
  const ForeignFormat* format;
  bool had_extension;
};
// The same for a file of another format.
std::optional<ForeignOrigin> foreign_origin_of(const std::string& path);

}  // namespace cubelet::app
