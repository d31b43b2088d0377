#include "app/archive/mirror.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "formats/foreign/loss_note.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::app {
namespace {

namespace fs = std::filesystem;

fs::path without_last_slash(const fs::path& path) {
  return path.has_filename() ? path : path.parent_path();
}

}  // namespace

Copied mirror_file(const std::string& input, const std::string& output, const OutputRules& rules) {
  Delivery delivery(input, output, /*is_sealed=*/false, rules);
  delivery.metadata().keep_attribute(input, kLossAttribute);
  const File source(input);
  const FileState state = state_of(source);
  delivery.take_stamp(stamp_of_copy(input, source, rules.restores));
  const auto prove = [&](const std::string& path) { return prove_copy(source, state, path); };
  const FileState found = state_of(output).value_or(FileState{});
  if (found.is_file() && rules.if_present == IfPresent::kSkip) {
    if (found.size != state.size) {
      throw Failure("the output {} has {} bytes, not {}; redo it with --update", output, found.size,
                    state.size);
    }
    if (rules.removes) delivery.prove_existing(prove);
    return {true, state.size, delivery.proof()};
  }
  if (found.is_file() && rules.if_present == IfPresent::kUpdate && delivery.is_up_to_date(prove)) {
    return {true, state.size, delivery.proof()};
  }
  delivery.require_name();
  if (rules.dry_run) return {false, state.size};
  delivery.begin().file().copy_sparsely(source, state.size);
  delivery.check(prove);
  if (!state.still_holds_at(input)) throw Failure("{}", kChangedWhileRead);
  delivery.finish();
  return {false, state.size, delivery.proof(), delivery.fault()};
}

// A link can carry no stamp, so an update cannot show that one with another text is its own.
Copied mirror_link(const std::string& input, const std::string& output, const OutputRules& rules) {
  const auto state = own_state_of(input);
  const auto text = link_text(input);
  if (!state || !text) throw Failure("is no longer a symbolic link");
  const bool resumes =
      rules.if_present == IfPresent::kSkip || rules.if_present == IfPresent::kUpdate;
  Copied result{resumes && link_text(output) == text};
  if (!result.skipped) {
    const bool overwrite = rules.if_present == IfPresent::kReplace ||
                           (rules.force && rules.if_present == IfPresent::kUpdate);
    if (!link_text(output) || !overwrite) refuse_to_replace(output, overwrite);
    if (rules.dry_run) return result;
    rules.before_naming();
    make_symbolic_link(output, *text, overwrite);
  }
  if (!result.skipped || rules.verify) {
    [[maybe_unused]] const int ignored = lchown(output.c_str(), state->owner, state->group);
    copy_time(*state, output);
  }
  const auto made = own_state_of(output);
  if (made && rules.verify && link_text(output) == text) {
    flush_folder(folder_of(output));
    result.proof = {
        *state, *made, {{FileLink::Kind::kSymbolic, *text}}, shortfall_between(*state, *made)};
  }
  return result;
}

void mirror_folders(const std::string& input, const std::string& output, size_t depth,
                    const OutputRules& rules) {
  if (state_of(output).value_or(FileState{}).is_folder()) return;
  if (depth == 0) return make_folders_for(output + "/");
  const fs::path model = without_last_slash(fs::absolute(input).lexically_normal());
  const fs::path folder = without_last_slash(output);
  if (folder.has_parent_path()) {
    mirror_folders(model.parent_path(), folder.parent_path(), depth - 1, rules);
  }
  const FileMetadata metadata(model);
  make_folder(folder, [&](const File& made, const std::string& path) {
    metadata.label(made);
    metadata.permissions().give_to(made, path, rules.permissions());
  });
}

void narrow_folder(const FileState& model, const std::string& output) {
  const uint64_t mode = state_of(output).value_or(FileState{}).mode & ALLPERMS;
  const uint64_t excess = mode & ~model.mode & (S_IRWXG | S_IRWXO);
  if (excess != 0) chmod(output.c_str(), mode & ~excess);
}

}  // namespace cubelet::app
