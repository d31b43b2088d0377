#include "formats/cluster/remote_crew.hpp"

#include <fmt/format.h>

#include <deque>

#include "formats/cluster/channel.hpp"
#include "formats/io/failure.hpp"
#include "pipeline/profile.hpp"

namespace cubelet::formats::cluster {

// The dispatcher sets the pace: it asks for no more tasks than the workers can soon start.
void RemoteCrew::run_pass(const Next& next, const Take& take) {
  const pipeline::Profile* profile = values_.profile();
  task_.profile_terms = profile != nullptr ? profile->terms() : Bytes{};
  Channel channel(socket_path_);
  std::deque<pipeline::Share> unanswered;
  for (bool more = true; more || !unanswered.empty();) {
    const std::optional<Message> message = channel.receive();
    if (!message) throw Failure("the cluster's client has ended");
    const Bytes& body = message->body;
    if (message->kind == Kind::kNext) {
      std::optional<pipeline::Share> share = next();
      more = share.has_value();
      if (share) task_.share = unanswered.emplace_back(std::move(*share));
      more ? channel.send(Kind::kTask, task_.bytes()) : channel.send(Kind::kEnd);
    } else if (message->kind == Kind::kResult && !unanswered.empty()) {
      Answer answer = Answer::parse(body);
      if (profile != nullptr) values_.add_findings(answer.findings);
      if (!answer.device.empty()) devices_.insert(answer.device);
      if (!answer.note.empty()) notes_.insert(answer.note);
      take(unanswered.front(), std::move(answer.result));
      unanswered.pop_front();
    } else {
      throw Failure("{}",
                    std::string_view(reinterpret_cast<const char*>(body.data()), body.size()));
    }
  }
}

void RemoteCrew::amend(CodecReport& report) const {
  if (!devices_.empty()) report.device = fmt::format("{}", fmt::join(devices_, " and "));
  for (const std::string& note : notes_) report.note += (report.note.empty() ? "" : "; ") + note;
}

}  // namespace cubelet::formats::cluster
