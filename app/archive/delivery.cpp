#include "app/archive/delivery.hpp"

#include "formats/io/failure.hpp"
#include "formats/io/writer_check.hpp"

namespace cubelet::app {

Delivery::Delivery(std::string input, std::string output, bool is_sealed, OutputRules rules)
    : input_(std::move(input)),
      output_(std::move(output)),
      is_sealed_(is_sealed),
      rules_(std::move(rules)),
      is_settled_(WriterCheck(input_).settle()),
      metadata_(input_),
      overwrites_(rules_.force || rules_.if_present == IfPresent::kReplace) {}

Stamp Delivery::take_stamp(Stamp stamp) {
  is_settled_ = is_settled_ && metadata_.permissions().state().still_holds_at(input_);
  return stamp_ = is_settled_ ? stamp : unsettled(stamp);
}

Standing Delivery::standing() const {
  return within("the output " + output_, [&] {
    return (is_sealed_ ? standing_of_compressed : standing_of_plain)(output_, stamp_);
  });
}

void Delivery::refuse(const std::string& objection) const {
  throw Failure("the output {} exists, and {}; move it away, or use -f to overwrite it", output_,
                objection);
}

bool Delivery::is_up_to_date(const Prover& prove, bool may_link) {
  using Freshness = Standing::Freshness;
  const std::optional<FileState> state = own_state_of(output_);
  Standing found;
  try {
    found = standing();
  } catch (const Error&) {
    if (!rules_.force) throw;
  }
  if (found.freshness == Freshness::kCurrent && !rules_.removes) {
    if (!rules_.verify) return true;
    // The stamp speaks for its values, but not for its links and metadata.
    proof_ = {metadata_.permissions().state(), state_of(File(output_))};
    if (may_link) proof_->output_links = open_input(output_)->linked_files();
    leave(found);
    return true;
  }
  if (found.freshness != Freshness::kStale && prove) {
    try {
      proof_ = prove(output_);
      leave(found);
      return true;
    } catch (const Error&) {
      proof_.reset();
    }
  }
  if (rules_.force) return false;
  if (!state || state->is_link()) refuse("is a symbolic link");
  if (!found.objection.empty() && !found.may_be_cut) refuse(found.objection);
  if (!WriterCheck(output_).settle()) refuse("a program has it open for writing");
  objection_ = found.objection;
  replaced_ = state;
  overwrites_ = true;
  return false;
}

void Delivery::prove_existing(const Prover& prove) {
  proof_ = prove(output_);
  leave(standing());
}

// The input may have got other permissions or attributes since the output was made.
void Delivery::leave(const Standing& standing) {
  if (standing.is_of_input && !rules_.dry_run && !metadata_.shortfall_of(output_).empty()) {
    const File file(output_);
    const auto attached = attached_stamp(output_);
    metadata_.label(file);
    if (attached) attach_stamp(file, attached->stamp, /*hashes_content=*/true);
    metadata_.give_permissions(file, output_, Permissions::Copy::kNarrowed);
  }
  complete_proof();
}

void Delivery::require_name() const { refuse_to_replace(output_, overwrites_); }

PendingFile& Delivery::begin() {
  PendingFile& pending = pending_.emplace(output_, overwrites_);
  if (is_sealed_) pending.set_stamp(stamp_);
  return pending;
}

void Delivery::check(const Prover& prove) {
  if (rules_.verify) proof_ = prove(pending_->temporary_path());
}

void Delivery::require_replaceable() {
  if (!replaced_->still_holds_at(output_)) refuse("has changed just now");
  if (objection_.empty()) return;
  const File& fresh = pending_->file();
  if (replaced_->size > fresh.size() || !same_bytes(File(output_), fresh, replaced_->size)) {
    refuse(objection_);
  }
}

void Delivery::finish(bool is_sound) {
  if (replaced_) require_replaceable();
  const File& file = pending_->file();
  metadata_.label(file);
  // Hashing takes another pass, so it is for the runs that are likely to be repeated.
  if (!is_sealed_ && is_sound) {
    attach_stamp(file, stamp_, rules_.mirrors || rules_.if_present == IfPresent::kUpdate);
  }
  metadata_.give_permissions(file, pending_->temporary_path(), rules_.permissions());
  rules_.before_naming();
  pending_->commit();
  if (proof_) complete_proof();
}

void Delivery::complete_proof() {
  follow_rename(*proof_, output_);
  proof_->shortfall = metadata_.shortfall_of(output_);
  proof_->was_settled = is_settled_;
}

}  // namespace cubelet::app
