// Frames between processes, python/cubelet/dask.py among them: a kind, a length of 8 bytes, and
// that many bytes.
#pragma once

#include <optional>
#include <string>

#include "base/bytes.hpp"
#include "formats/io/file.hpp"

namespace cubelet {

// The dispatcher asks the writer for the next task, and gets one or the end of the pass. Each task
// is answered, in order, by a result or by the text of a failure.
enum class FrameKind : char { kNext = 'N', kTask = 'T', kEnd = 'E', kResult = 'R', kFailure = 'F' };

struct Frame {
  FrameKind kind;
  Bytes body;

  [[nodiscard]] Bytes bytes() const;
  // Takes the first off `bytes`, if all of it has come.
  static std::optional<Frame> take(ByteSpan& bytes);
};

// On a stream socket. Failures are thrown as Failure.
class Channel {
 public:
  // Connects to a Unix socket.
  explicit Channel(const std::string& path);
  // Takes over a connected one.
  explicit Channel(int descriptor) : socket_(descriptor) {}

  void send(const Frame& frame);
  // Nothing once the other side has hung up.
  std::optional<Frame> receive();

 private:
  bool read_all(std::span<std::byte> bytes);

  File socket_;
};

}  // namespace cubelet
