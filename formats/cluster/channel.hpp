// Messages to and from python/cubelet/dask.py: a kind, a length of 8 bytes, and that many bytes.
#pragma once

#include <optional>
#include <string>

#include "bitstream/bytes.hpp"
#include "formats/io/file.hpp"

namespace cubelet::formats::cluster {

// The dispatcher asks the writer for the next task, and gets one or the end of the pass. Each task
// is answered, in order, by a result or by the text of a failure.
enum class Kind : char { kNext = 'N', kTask = 'T', kEnd = 'E', kResult = 'R', kFailure = 'F' };

struct Message {
  Kind kind;
  Bytes body;
};

// On a stream socket. Failures are thrown as Failure.
class Channel {
 public:
  // Connects to a Unix socket.
  explicit Channel(const std::string& path);
  // Takes over a connected one.
  explicit Channel(int descriptor) : socket_(descriptor) {}

  void send(Kind kind, ByteSpan body = {});
  // Nothing once the other side has hung up.
  std::optional<Message> receive();

 private:
  void write_all(ByteSpan bytes);
  bool read_all(std::span<std::byte> bytes);

  File socket_;
};

}  // namespace cubelet::formats::cluster
