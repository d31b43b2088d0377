#include "formats/archive/mirror.hpp"

#include "formats/archive/stamp.hpp"
#include "formats/io/failure.hpp"
#include "formats/io/pending_file.hpp"

namespace cubelet::formats {
namespace {

bool may_replace(const CopyOptions& options) {
  return options.if_present == IfPresent::kReplace || options.if_present == IfPresent::kUpdate;
}

// Throws Failure if the output may be neither left nor replaced.
bool may_leave(const File& input, const FileState& state, Stamp stamp, const std::string& output,
               const CopyOptions& options) {
  const auto found = own_state_of(output);
  if (!found || !found->is_file()) return false;
  if (options.if_present == IfPresent::kSkip && found->size != state.size) {
    throw Failure("the output {} has {} bytes, not {}; redo it with --update", output, found->size,
                  state.size);
  }
  if (options.if_present != IfPresent::kUpdate) return options.if_present == IfPresent::kSkip;
  const Freshness freshness = freshness_of_plain(output, stamp);
  if (freshness == Freshness::kStale) return false;
  if (freshness == Freshness::kCurrent && !options.needs_proof) return true;
  // Nothing is lost with an output that the input begins with.
  if (found->size <= state.size && same_bytes(input, File(output), found->size)) {
    return found->size == state.size;
  }
  if (!options.force)
    refuse_unless_own(output, lacks_stamp(output) ? Freshness::kForeign : freshness);
  return false;
}

}  // namespace

Copied mirror_file(const std::string& input, const std::string& output,
                   const CopyOptions& options) {
  const File source(input);
  const FileState state = state_of(source);
  const Stamp stamp = stamp_of_copy(input, state);
  Copied result{may_leave(source, state, stamp, output, options), state.size};
  if (result.skipped) {
    if (options.needs_proof) result.proof = prove_copy(source, state, output);
    return result;
  }
  refuse_to_replace(output, may_replace(options));
  if (options.dry_run) return result;

  make_folders_for(output);
  PendingFile copy(output, may_replace(options), source.permissions());
  copy.file().copy_sparsely(source, state.size);
  if (options.verify) result.proof = prove_copy(source, state, copy.temporary_path());
  if (!state.still_holds_at(input)) throw Failure("{}", kChangedWhileRead);
  copy_time(state, copy.temporary_path());
  attach_stamp(copy.file(), stamp);
  copy_mode(state, copy.temporary_path());
  options.before_naming();
  copy.commit();
  if (result.proof) follow_rename(*result.proof, output);
  return result;
}

Copied mirror_link(const std::string& input, const std::string& output,
                   const CopyOptions& options) {
  const auto state = own_state_of(input);
  const auto text = link_text(input);
  if (!state || !text) throw Failure("is no longer a symbolic link");
  const bool resumes =
      options.if_present == IfPresent::kSkip || options.if_present == IfPresent::kUpdate;
  Copied result{resumes && link_text(output) == text};
  if (!result.skipped) {
    if (!link_text(output) || !may_replace(options)) {
      refuse_to_replace(output, options.force && may_replace(options));
    }
    if (options.dry_run) return result;
    make_folders_for(output);
    options.before_naming();
    make_symbolic_link(output, *text, may_replace(options));
    copy_time(*state, output);
  }
  if (const auto made = own_state_of(output); made && options.verify && link_text(output) == text) {
    flush_folder(folder_of(output));
    result.proof = {*state, *made, {{FileLink::Kind::kSymbolic, *text}}};
  }
  return result;
}

void mirror_folder(const FileState& model, const std::string& output) {
  make_folders_for(output);
  if (mkdir(output.c_str(), (model.mode & ACCESSPERMS) | S_IRWXU) == 0) {
    return flush_folder(folder_of(output));
  }
  const int cause = errno;
  if (state_of(output).value_or(FileState{}).is_folder()) return;
  throw Failure("cannot create the folder {}: {}", output, system_message(cause));
}

}  // namespace cubelet::formats
