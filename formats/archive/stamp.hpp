// Telling whether an output that exists is whole, and was made from today's input and settings.
#pragma once

#include "formats/io/file_state.hpp"
#include "formats/io/seal.hpp"
#include "formats/transcode/compress_file.hpp"
#include "formats/transcode/decompress_file.hpp"

namespace cubelet::formats {

// For an input's place and state, and the settings that bear on it. A compressed file has it in its
// seal, and any other output in an extended attribute, where the file system has those.
Stamp stamp_of(const Input& input, const CompressOptions& options);
Stamp stamp_of(const Input& input, const DecompressOptions& options);
Stamp stamp_of_copy(const std::string& path, const FileState& input);

// Comes after the last write, and after the file's time is set.
void attach_stamp(const File& output, Stamp stamp);

enum class Freshness {
  kCurrent,
  kStale,    // or damaged
  kUnsure,   // only a comparison can tell
  kForeign,  // a sound file that cubelet did not write
  kOthers,   // made from another input, of which it may be all that is left
};

// Throws Failure for the last two.
void refuse_unless_own(const std::string& output, Freshness freshness);

// Checks the seal and every brick's checksum, and decodes nothing.
Freshness freshness_of_compressed(const std::string& output, Stamp stamp);
// Goes by the output's size and time. Never kForeign.
Freshness freshness_of_plain(const std::string& output, Stamp stamp);
// True for a whole file with no stamp attached.
bool is_foreign_plain(const std::string& output, Format format);
// True for a file with no stamp attached, in a file system that would have kept one.
bool lacks_stamp(const std::string& output);

// False unless the compressed file's stamp vouches for the same settings.
bool has_settings_of(const std::string& output, Stamp stamp);

// True if the file was compressed from a .npy file, as far as its stamp tells.
bool was_npy_file(const std::string& path);

// Throws Failure if an output is empty, cut or damaged, as far as opening it shows.
void require_whole(const std::string& output, Format format, bool compressed);

}  // namespace cubelet::formats
