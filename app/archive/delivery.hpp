// The steps that every output file goes through, whatever is written to it: leaving or replacing
// one that exists, taking over the input's metadata, and getting its name.
#pragma once

#include <functional>

#include "app/archive/proof.hpp"
#include "app/archive/standing.hpp"
#include "formats/io/file_metadata.hpp"
#include "formats/io/pending_file.hpp"

namespace cubelet::app {

// What to do about an output that exists.
enum class IfPresent { kRefuse, kReplace, kSkip, kUpdate };

struct OutputRules {
  IfPresent if_present = IfPresent::kRefuse;
  bool force = false;  // an update may replace what it cannot vouch for
  bool mirrors = false;
  bool restores = false;  // the inputs are an archive
  bool dry_run = false;
  bool verify = false;   // what is written
  bool removes = false;  // so that an output that is left as it is needs a proof too
  std::function<void()> before_naming = [] {};

  [[nodiscard]] Permissions::Copy permissions() const {
    return mirrors || removes ? Permissions::Copy::kExact : Permissions::Copy::kAsNew;
  }
};

class Delivery {
 public:
  // Throws Failure if the file at that path does not hold the input.
  using Prover = std::function<Proof(const std::string& path)>;

  // Comes before any of the input is read. A sealed output holds its stamp itself.
  Delivery(std::string input, std::string output, bool is_sealed, OutputRules rules);

  [[nodiscard]] FileMetadata& metadata() { return metadata_; }
  // Gives the input's stamp, and returns it as it is to be stored.
  Stamp take_stamp(Stamp stamp);

  // For --update, with an output that exists. False if it is to be made again. Throws Failure if it
  // can be neither left nor replaced. Without `prove`, no comparison can vouch for it.
  bool is_up_to_date(const Prover& prove, bool may_link = false);
  // For --skip-existing with --remove.
  void prove_existing(const Prover& prove);

  // Throws Failure if the output's name is taken.
  void require_name() const;
  PendingFile& begin();
  // With --verify, proves what was written.
  void check(const Prover& prove);
  // An output that is not `sound` gets no stamp.
  void finish(bool is_sound = true);

  [[nodiscard]] const std::optional<Proof>& proof() const { return proof_; }
  // What a new output could not take over from its input, if it matters to any user.
  [[nodiscard]] std::string fault() const { return metadata_.fault_of(output_); }

 private:
  [[nodiscard]] Standing standing() const;
  [[noreturn]] void refuse(const std::string& objection) const;
  void leave(const Standing& standing);
  void require_replaceable();
  void complete_proof();

  std::string input_;
  std::string output_;
  bool is_sealed_;
  OutputRules rules_;
  bool is_settled_;
  FileMetadata metadata_;
  Stamp stamp_{};
  bool overwrites_;
  std::optional<FileState> replaced_;  // as an update judged it
  std::string objection_;              // which falls if that one is only cut short
  std::optional<PendingFile> pending_;
  std::optional<Proof> proof_;
};

}  // namespace cubelet::app
