// Showing that an output holds all that its input does, within the recorded bounds.
#pragma once

#include "app/jobs/compare_file.hpp"
#include "formats/io/file_state.hpp"

namespace cubelet::app {

// What is known of an input whose output has passed.
struct Proof {
  FileState input;   // before the first byte of it was read
  FileState output;  // under its final name
  std::vector<FileLink> output_links{};
  std::string shortfall{};  // in its metadata, as in "lacks its owner": the proof then fails
  bool was_settled = true;  // no writer had the input when it was read

  static auto parts(auto& self) {
    return std::tie(self.input, self.output, self.output_links, self.shortfall, self.was_settled);
  }
};

// Has the file at `output` written to its disk, reads it back from there, and compares it strictly.
// Throws Failure if it does not pass.
Proof prove(const Container& input, const std::string& output, bool is_sealed,
            CompareOptions options, const Codec& codec, Budget::Share& share,
            const Observer& observer);

// The same for a file that was copied.
Proof prove_copy(const File& input, const FileState& state, const std::string& output);

// For an output that has got its name and metadata since. Throws Failure if the name is another
// file's.
void follow_rename(Proof& proof, const std::string& output);

}  // namespace cubelet::app
