#include "formats/io/channel.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <utility>

#include "base/wire.hpp"
#include "formats/io/failure.hpp"

namespace cubelet {
namespace {

constexpr size_t kHeadBytes = 9;

[[noreturn]] void fail(int error_number) {
  throw Failure("cannot reach the cluster: {}", system_message(error_number));
}

}  // namespace

Channel::Channel(const std::string& path)
    : socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  if (socket_.descriptor() < 0) fail(errno);
  // An address holds 107 bytes, which a path under TMPDIR may exceed.
  const File place(open(path.c_str(), O_PATH | O_CLOEXEC));
  if (place.descriptor() < 0) fail(errno);
  sockaddr_un address{AF_UNIX, {}};
  fmt::format("/proc/self/fd/{}", place.descriptor())
      .copy(address.sun_path, sizeof address.sun_path - 1);
  if (connect(socket_.descriptor(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
    fail(errno);
  }
}

void Channel::send(const Frame& frame) {
  const Bytes all = frame.bytes();
  for (ByteSpan bytes = all; !bytes.empty();) {
    const ssize_t done = ::send(socket_.descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (done < 0 && errno != EINTR) fail(errno);
    if (done > 0) bytes = bytes.subspan(done);
  }
}

bool Channel::read_all(std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t done = recv(socket_.descriptor(), bytes.data(), bytes.size(), 0);
    if (done == 0 || (done < 0 && errno == ECONNRESET)) return false;
    if (done < 0 && errno != EINTR) fail(errno);
    if (done > 0) bytes = bytes.subspan(done);
  }
  return true;
}

Bytes Frame::bytes() const { return to_wire(kind, body); }

std::optional<Frame> Frame::take(ByteSpan& bytes) {
  if (bytes.size() < kHeadBytes) return std::nullopt;
  const auto size = WireReader(bytes.subspan(1)).take<uint64_t>();
  if (size > bytes.size() - kHeadBytes) return std::nullopt;
  WireReader wire(std::exchange(bytes, bytes.subspan(kHeadBytes + size)));
  return Frame{wire.take<FrameKind>(), wire.take<Bytes>()};
}

std::optional<Frame> Channel::receive() {
  std::array<std::byte, kHeadBytes> head{};
  if (!read_all(head)) return std::nullopt;
  WireReader fields(head);
  Frame message{fields.take<FrameKind>(), Bytes(fields.take<uint64_t>())};
  if (!read_all(message.body)) return std::nullopt;
  return message;
}

}  // namespace cubelet
