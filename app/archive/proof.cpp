#include "app/archive/proof.hpp"

#include "formats/io/failure.hpp"
#include "formats/io/pending_file.hpp"

namespace cubelet::app {
namespace {

constexpr const char* kFailed = "the output does not pass its check";

FileState flush(const std::string& output) {
  File file(output);
  file.flush_and_forget();
  flush_folder(folder_of(output));
  return state_of(file);
}

// A file in which nothing was compressed is the same up to its seal.
bool is_copy(const Container& input, const Container& output) {
  if (input.is_bare()) return false;
  const uint64_t size = input.ending().body_bytes;
  return size == output.ending().body_bytes && same_bytes(input.file(), output.file(), size);
}

}  // namespace

Proof prove(const Container& input, const std::string& output, bool is_sealed,
            CompareOptions options, const Codec& codec, Budget::Share& share,
            const Observer& observer) {
  return within(kFailed, [&] {
    Proof proof{input.state(), flush(output)};
    const auto written = open_input(output, {.raw = {}, .memory_bytes = options.memory_bytes});
    if (is_sealed && written->ending().seal != SealState::kIntact) throw Failure("it has no seal");
    proof.output_links = written->linked_files();
    if (is_copy(input, *written)) return proof;

    options.patterns.clear();
    options.strict = true;
    options.may_be_empty = true;
    const Comparison found = compare_files(input, *written, options, codec, share, observer);
    if (!found.faults.empty()) throw Failure("{}", found.faults.front());
    return proof;
  });
}

Proof prove_copy(const File& input, const FileState& state, const std::string& output) {
  return within(kFailed, [&] {
    Proof proof{state, flush(output)};
    if (proof.output.size != state.size || !same_bytes(input, File(output), state.size)) {
      throw Failure("its bytes are not the input's");
    }
    return proof;
  });
}

void follow_rename(Proof& proof, const std::string& output) {
  const auto named = state_of(output);
  if (!named || named->inode != proof.output.inode || named->size != proof.output.size) {
    throw Failure("the output {} was replaced as soon as it was written", output);
  }
  proof.output = *named;
}

}  // namespace cubelet::app
