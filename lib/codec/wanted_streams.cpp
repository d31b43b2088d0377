#include "codec/wanted_streams.hpp"

#include <algorithm>

#include "codec/blocks/body/zstd_layout.hpp"

namespace cubelet {
namespace {

bool inflate_frame(SectionReader& reader, Span frame, Span content) {
  return reader.inflate(std::as_bytes(std::span(frame.data, frame.size)),
                        std::as_writable_bytes(std::span(content.data, content.size)));
}

// Which of a stream's zstd blocks hold a piece of a wanted block.
std::vector<bool> wanted_chunks(const Batch& batch, int brick, int stream) {
  const BrickJob& job = batch.jobs[brick];
  const Span content = batch.bricks[brick].sections[kStreamPart + stream].content;
  std::vector<bool> wanted(divide_up<uint32_t>(content.size, kChunkBytes));
  for (int index = job.first_wanted_column; index <= job.last_wanted_block(); ++index) {
    const BlockCode& code = batch.blocks_of(brick)[index].code;
    const Span piece = code.pieces[stream];
    if (code.header.mode == Mode::kConstant || piece.size == 0 ||
        !job.wants(index % job.column_count())) {
      continue;
    }
    const ptrdiff_t first = piece.data - content.data;
    std::fill(wanted.begin() + first / kChunkBytes,
              wanted.begin() + (first + piece.size - 1) / kChunkBytes + 1, true);
  }
  return wanted;
}

// The blocks of our own frames need nothing but the table in the first, so those that are wanted
// make a shorter frame with it. False for any other frame.
bool inflate_chunks(SectionReader& reader, const Section& section,
                    const std::vector<bool>& wanted) {
  const Span content = section.content;
  std::vector<int> chunks;
  uint32_t size = 0;
  for (int chunk = 0; chunk < std::ssize(wanted); ++chunk) {
    if (chunk > 0 && !wanted[chunk]) continue;
    chunks.push_back(chunk);
    size += ChunkShape(content.size, chunk).size;
  }
  if (size == content.size) return false;

  constexpr size_t kMostHeaderBytes = 16;
  std::vector<uint8_t> frame(kMostHeaderBytes);
  BitWriter out(frame.data());
  code_frame_header(out, size);
  frame.resize(out.finish().size);
  BitReader in(section.frame);
  code_frame_header(in, 0);
  size_t last_header = 0;
  for (int chunk = 0; chunk <= chunks.back(); ++chunk) {
    uint8_t* const start = section.frame.data + in.used_bytes();
    in.bytes(code_chunk_header(in, content.size, chunk, 0));
    in.check(in.bits(0, 8) == 0, "it has sequences");
    if (in.fault() != nullptr) return false;
    if (chunk > 0 && !wanted[chunk]) continue;
    last_header = frame.size();
    frame.insert(frame.end(), start, section.frame.data + in.used_bytes());
  }
  frame[last_header] |= 1;  // ends the frame
  if (!inflate_frame(reader, {frame.data(), static_cast<uint32_t>(frame.size())},
                     {content.data, size})) {
    return false;
  }
  for (size_t i = chunks.size(); i-- > 1;) {
    std::memmove(content.data + static_cast<size_t>(chunks[i]) * kChunkBytes,
                 content.data + i * kChunkBytes, ChunkShape(content.size, chunks[i]).size);
  }
  return true;
}

bool inflate_stream(SectionReader& reader, const Batch& batch, int brick, int stream) {
  const Section& section = batch.bricks[brick].sections[kStreamPart + stream];
  if (section.frame.size == 0) return true;
  const std::vector<bool> wanted = wanted_chunks(batch, brick, stream);
  return std::ranges::count(wanted, true) == 0 || inflate_chunks(reader, section, wanted) ||
         inflate_frame(reader, section.frame, section.content);
}

}  // namespace

void inflate_wanted_streams(const Batch& batch, SectionReader& reader) {
  for (int brick = 0; brick < batch.brick_count; ++brick) {
    for (int stream = 0; stream < kStreams && batch.outcomes[brick].fault == nullptr; ++stream) {
      if (!inflate_stream(reader, batch, brick, stream))
        batch.fail(brick, "a zstd frame does not decode");
    }
  }
}

}  // namespace cubelet
