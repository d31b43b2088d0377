#include "app/cluster/remote_pool.hpp"

#include "formats/io/channel.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::app {

// The dispatcher sets the pace: it asks for no more tasks than the workers can soon start.
void RemotePool::run_pass(const std::function<std::optional<Bytes>()>& next,
                          const std::function<void(ByteSpan)>& take) {
  Channel channel(socket_path_);
  uint64_t unanswered = 0;
  for (bool more = true; more || unanswered > 0;) {
    const std::optional<Frame> frame = channel.receive();
    if (!frame) throw Failure("the cluster's client has ended");
    const Bytes& body = frame->body;
    if (frame->kind == FrameKind::kNext) {
      std::optional<Bytes> item = next();
      more = item.has_value();
      unanswered += more ? 1 : 0;
      channel.send(more ? Frame{FrameKind::kTask, ClusterTask{origin_, std::move(*item)}.bytes()}
                        : Frame{FrameKind::kEnd, {}});
    } else if (frame->kind == FrameKind::kResult && unanswered > 0) {
      take(body);
      --unanswered;
    } else {
      throw Failure("{}",
                    std::string_view(reinterpret_cast<const char*>(body.data()), body.size()));
    }
  }
}

}  // namespace cubelet::app
