// From the names on the command line to a list of files, and the names of their outputs.
#pragma once

#include "app/cli/arguments.hpp"
#include "formats/io/json.hpp"
#include "formats/registry.hpp"

namespace cubelet::app {

// kAdvise takes the inputs that kCompress does, and names no output.
enum class Direction { kReadOnly, kAdvise, kCompress, kDecompress };

struct FileJob {
  // What the input is taken for: a file of arrays, any other file, or a symbolic link.
  enum class Kind { kArrays, kBytes, kLink };

  std::string input;
  Kind kind = Kind::kArrays;
  std::string output{};           // empty if the command writes nothing
  Format format = Format::kHdf5;  // of the output
  // If the output lies in a mirrored tree: how many of the folders above it stand for the input's.
  std::optional<size_t> folder_depth{};
  bool renamed = false;      // the output has the default name, beside its input
  std::string problem{};     // why the job cannot run, if that is known already
  Crashes crashes{};         // of earlier tries at it
  bool owns_output = false;  // one of those may have given the output its name
  std::string original{};    // what `compare` holds the input against
  uint64_t size_bytes = 0;   // as it was listed
};

// The first fields of a job's report.
Json name_job(const FileJob& job);

// One that --mirror makes.
struct Folder {
  std::string input;
  FileState state;  // before any input was removed from it
  std::string output{};
  size_t depth = 0;     // as a job's `folder_depth`, with this folder
  bool is_top = false;  // the output is the folder that -o names, and stays as the user has it
  std::string problem{};
};

struct FileJobs {
  std::vector<FileJob> jobs;  // this shard's
  std::vector<FileJob> of_other_shards;
  std::vector<Folder> folders;
  std::vector<std::string> output_folders;  // where earlier runs of the batch have left outputs
  uint64_t passed_over = 0;  // files in folders that are of no kind that the command takes
  std::vector<std::string>
      remarks{};  // on those, and on what is copied, where their kinds have names
  bool is_batch = false;
};

// Nothing if the file cannot be read.
std::optional<Format> contents_of(const std::string& path);

// Whether `compress` makes an HDF5 file of this one, or should be able to.
bool can_compress(const std::string& path, bool takes_raw);

// Throws Failure if there is nothing to do.
FileJobs list_jobs(const Arguments& arguments, Direction direction);

}  // namespace cubelet::app
