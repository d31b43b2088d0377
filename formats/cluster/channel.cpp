#include "formats/cluster/channel.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>

#include "formats/io/failure.hpp"

namespace cubelet::formats::cluster {
namespace {

constexpr int kLengthBytes = 8;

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
  fmt::format_to(address.sun_path, "/proc/self/fd/{}", place.descriptor());
  if (connect(socket_.descriptor(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
    fail(errno);
  }
}

void Channel::write_all(ByteSpan bytes) {
  while (!bytes.empty()) {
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

void Channel::send(Kind kind, ByteSpan body) {
  Bytes head{static_cast<std::byte>(kind)};
  put_fixed(head, body.size(), kLengthBytes);
  write_all(head);
  write_all(body);
}

std::optional<Message> Channel::receive() {
  std::array<std::byte, 1 + kLengthBytes> head{};
  if (!read_all(head)) return std::nullopt;
  ByteReader fields(head);
  Message message{static_cast<Kind>(fields.byte()), {}};
  message.body.resize(fields.fixed(kLengthBytes));
  if (!read_all(message.body)) return std::nullopt;
  return message;
}

}  // namespace cubelet::formats::cluster
