#include "app/cluster/task_worker.hpp"

#include <unistd.h>

#include "app/cluster/task.hpp"
#include "formats/io/failure.hpp"
#include "formats/registry.hpp"

namespace cubelet::app {
namespace {

// Keeps the last dataset open, since the next task is likely to be of that one.
class TaskWorker {
 public:
  TaskWorker(std::string device, int threads) : device_(std::move(device)), threads_(threads) {}

  Bytes answer(const ClusterTask& task) {
    open(task.origin);
    return codec_->do_work_item(task.item, *reader_, *entry_->element, entry_->shape);
  }

 private:
  void open(const Origin& origin) {
    if (!codec_) codec_.emplace(device_, threads_, origin.memory_bytes);
    if (!input_ || input_->path() != origin.path) {
      reader_.reset();
      input_ = open_input(origin.path,
                          InputOptions{.raw = origin.raw, .memory_bytes = origin.memory_bytes});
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
  std::unique_ptr<const Container> input_;
  const Entry* entry_ = nullptr;
  std::unique_ptr<ArrayReader> reader_;
};

void send_failure(Channel& channel, const std::string& cause) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  const std::string text = fmt::format("a worker on {}: {}", host.data(), cause);
  const ByteSpan bytes = std::as_bytes(std::span(text));
  channel.send({FrameKind::kFailure, {bytes.begin(), bytes.end()}});
}

}  // namespace

void serve_tasks(Channel& channel, const std::string& device, int threads) {
  TaskWorker worker(device, threads);
  while (const std::optional<Frame> message = channel.receive()) {
    try {
      channel.send({FrameKind::kResult, worker.answer(ClusterTask::parse(message->body))});
    } catch (const std::bad_alloc&) {
      send_failure(channel, "out of memory; try a smaller --memory");
    } catch (const Error& error) {
      send_failure(channel, with_remedy(error));
    }
  }
}

}  // namespace cubelet::app
