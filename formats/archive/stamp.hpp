// Telling whether an output that exists is whole, and was made from today's input and settings.
#pragma once

#include "formats/io/file_state.hpp"
#include "formats/transcode/compress_file.hpp"
#include "formats/transcode/decompress_file.hpp"

namespace cubelet::formats {

// One word for a state of an input and the settings that bear on it. A compressed file has it in
// its seal, and any other output in an extended attribute, where the file system has those.
uint64_t stamp_of(const Input& input, const CompressOptions& options);
uint64_t stamp_of(const Input& input, const DecompressOptions& options);
uint64_t stamp_of_copy(const FileState& input);

// Comes after the last write, and after the file's time is set.
void attach_stamp(const File& output, uint64_t stamp);

enum class Freshness {
  kCurrent,
  kStale,    // or damaged
  kUnsure,   // only a comparison can tell
  kForeign,  // a sound file that cubelet did not write
};

// Checks the seal and every brick's checksum, and decodes nothing.
Freshness freshness_of_compressed(const std::string& output, uint64_t stamp);
// Goes by the output's size and time. Never kForeign.
Freshness freshness_of_plain(const std::string& output, uint64_t stamp);
// True for a whole file with no stamp attached.
bool is_foreign_plain(const std::string& output, Format format);

// True if the file was compressed from a .npy file, as far as its stamp tells.
bool was_npy_file(const std::string& path);

// Throws Failure if an output is empty, cut or damaged, as far as opening it shows.
void require_whole(const std::string& output, Format format, bool compressed);

}  // namespace cubelet::formats
