// From the names on the command line to a list of files, and the names of their outputs.
#pragma once

#include "app/arguments.hpp"
#include "formats/io/json.hpp"
#include "formats/transcode/input.hpp"

namespace cubelet::app {

enum class Direction { kReadOnly, kCompress, kDecompress };

struct Job {
  std::string input;
  std::string output;          // empty if the command writes nothing
  bool makes_folder = false;   // the output lies in a mirrored tree
  bool renamed = false;        // the output has the default name, beside its input
  std::string problem;         // why the job cannot run, if that is known already
  formats::Crashes crashes{};  // of earlier tries at it
  bool owns_output = false;    // one of those may have given the output its name
  std::string original{};      // what `compare` holds the input against
};

// The first fields of a job's report.
formats::Json name_job(const Job& job);

struct JobList {
  std::vector<Job> jobs;     // this shard's
  uint64_t total_bytes = 0;  // of their inputs
  uint64_t passed_over = 0;  // files in folders that are of no kind that the command takes
  bool is_batch = false;
};

// Nothing if the file cannot be read.
std::optional<formats::Format> contents_of(const std::string& path);

JobList list_jobs(const Arguments& arguments, Direction direction);

// "run.h5" and "run.cbl.h5", each from the other. Empty for a name without the mark.
std::string compressed_name(const std::string& path);
std::string decompressed_name(const std::string& path);

}  // namespace cubelet::app
