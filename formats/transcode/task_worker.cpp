#include "formats/transcode/task_worker.hpp"

#include <unistd.h>

#include "formats/cluster/task.hpp"
#include "formats/io/failure.hpp"
#include "formats/transcode/input.hpp"
#include "pipeline/profile.hpp"

namespace cubelet::formats {
namespace {

using cluster::Origin;

// Keeps the last dataset open, since the next task is likely to be of that one.
class TaskWorker {
 public:
  TaskWorker(std::string device, int threads) : device_(std::move(device)), threads_(threads) {}

  cluster::Answer answer(const cluster::Task& task) {
    open(task.origin);
    const Fold fold(*entry_->element, entry_->shape, task.chunk);
    std::optional<pipeline::Profile> profile;
    if (!task.profile_terms.empty()) profile.emplace(entry_->element->type, task.profile_terms);
    const auto read = [&](const Box& box, std::byte* dense) {
      for (const Fold::Piece& piece : fold.pieces(box, dense)) {
        reader_->read(piece.slab, piece.values);
        if (profile) profile->add(piece.slab, piece.values);
      }
    };
    auto [result, report] = pipeline::do_share(codec_->context(), task.layout, task.share, read);
    return {std::move(result), profile ? profile->findings() : Bytes{}, report.device, report.note};
  }

 private:
  void open(const Origin& origin) {
    if (!codec_) codec_.emplace(device_, threads_, origin.memory_bytes);
    if (!input_ || path_ != origin.path) {
      reader_.reset();
      input_.emplace(origin.path,
                     InputOptions{.raw = origin.raw, .memory_bytes = origin.memory_bytes});
      path_ = origin.path;
    }
    // File systems differ in the fractions of a second that they show to another machine.
    if (input_->state().size != origin.size_bytes ||
        input_->state().modified[0] != origin.modified[0]) {
      throw Failure("{} is not the file that the client sees there", origin.path);
    }
    if (reader_ && entry_->name == origin.dataset) return;
    reader_.reset();
    const auto entry = std::ranges::find(input_->entries(), origin.dataset, &Entry::name);
    if (entry == input_->entries().end() || !entry->element) throw Failure("{}", kChangedWhileRead);
    entry_ = &*entry;
    reader_ = input_->reader(*entry_, *codec_);
  }

  std::string device_;
  int threads_;
  std::optional<Codec> codec_;
  std::string path_;
  std::optional<Input> input_;
  const Entry* entry_ = nullptr;
  std::unique_ptr<ArrayReader> reader_;
};

void send_failure(cluster::Channel& channel, const std::string& cause) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  const std::string text = fmt::format("a worker on {}: {}", host.data(), cause);
  channel.send(cluster::Kind::kFailure, std::as_bytes(std::span(text)));
}

}  // namespace

void serve_tasks(cluster::Channel& channel, const std::string& device, int threads) {
  TaskWorker worker(device, threads);
  while (const std::optional<cluster::Message> message = channel.receive()) {
    try {
      channel.send(cluster::Kind::kResult,
                   worker.answer(cluster::Task::parse(message->body)).bytes());
    } catch (const std::bad_alloc&) {
      send_failure(channel, "out of memory; try a smaller --memory");
    } catch (const Error& error) {
      send_failure(channel, with_remedy(error));
    }
  }
}

}  // namespace cubelet::formats
