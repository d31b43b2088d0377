#include "conformance/golden.hpp"

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <fstream>
#include <map>

#include "conformance/checkout.hpp"
#include "cpu/cpu_device.hpp"

namespace conformance {

std::vector<Golden> load_golden(const std::string& version) {
  const std::filesystem::path folder = in_checkout("tests/conformance/" + version);
  std::vector<Golden> all;
  std::map<std::string, std::filesystem::path> paths;
  for (const auto& file : std::filesystem::recursive_directory_iterator(folder / "golden"))
    paths[file.path().stem()] = file;
  std::ifstream table(folder / "golden.tsv");
  for (Golden golden; table >> golden.name >> golden.outcome; all.push_back(golden)) {
    const auto& path = paths.at(golden.name);
    golden.brick.resize(std::filesystem::file_size(path));
    std::ifstream(path, std::ios::binary)
        .read(reinterpret_cast<char*>(golden.brick.data()), std::ssize(golden.brick));
  }
  if (all.empty()) throw std::runtime_error("there is no golden.tsv in " + folder.string());
  return all;
}

std::string outcome_of(const std::function<Bytes()>& decode_chunk) {
  try {
    const Bytes chunk = decode_chunk();
    return fmt::format("{:016x}", XXH3_64bits(chunk.data(), chunk.size()));
  } catch (const plain::Damaged&) {
    return "damaged";
  } catch (const plain::NewerFormat&) {
    return "newer";
  } catch (const cubelet::Error& error) {
    if (error.fault() == cubelet::Fault::kDamaged) return "damaged";
    return error.fault() == cubelet::Fault::kNewerFormat ? "newer" : error.what();
  }
}

std::string by_the_text(const Bytes& brick, plain::Features& used) {
  return outcome_of([&] { return plain::decode(brick, used); });
}

std::string by_the_filter(const Bytes& brick) {
  return outcome_of([&] { return cubelet::cpu::decode_chunk(brick); });
}

std::string by_coder(cubelet::Device& device, cubelet::Coder& coder, const Bytes& brick) {
  return outcome_of([&] {
    const cubelet::BrickHeader header = cubelet::read_brick_header(brick);
    if (header.shapeless) return cubelet::cpu::decode_chunk(brick);
    const cubelet::DeviceMemory memory = device.allocate(header.size_bytes);
    const cubelet::View first = dense_view(memory.get(), header.type, header.shape);
    cubelet::DecodeJob job{brick, first, nullptr, header.frame_count, header.shape.count()};
    coder.decode({&job, 1});
    if (job.fault) std::rethrow_exception(job.fault);
    return chunk_around(header, [&](int frame, const cubelet::View& corner) {
      coder.copy(first.window({frame * header.shape.z, 0, 0}, header.shape), corner);
    });
  });
}

Bytes chunk_around(const cubelet::BrickHeader& header,
                   const std::function<void(int, const cubelet::View&)>& fill) {
  const cubelet::Chunk& chunk = header.chunk;
  const int size = cubelet::size_of(header.type);
  Bytes frames(header.size_bytes);
  for (size_t i = 0; i < frames.size(); i += size) std::memcpy(&frames[i], &chunk.pad_bits, size);
  const size_t frame_bytes = frames.size() / chunk.frame_count;
  for (int frame = 0; frame < header.frame_count; ++frame) {
    fill(frame, dense_view(&frames[frame * frame_bytes], header.type, chunk.shape)
                    .window({}, header.shape));
  }
  for (auto at = frames.begin(); chunk.big_endian && at != frames.end(); at += size) {
    std::reverse(at, at + size);
  }
  if (chunk.frame_run == 0) return frames;
  Bytes mixed;
  const size_t run_bytes = chunk.frame_run * size;
  for (size_t first = 0; first < frame_bytes; first += run_bytes) {
    for (size_t at = first; at < frames.size(); at += frame_bytes) {
      cubelet::put_bytes(mixed, std::span(frames).subspan(at, run_bytes));
    }
  }
  return mixed;
}

std::vector<std::string> lacking(const plain::Features& used, std::string_view wanted) {
  std::vector<std::string> names;
  while (!wanted.empty()) {
    const std::string name(wanted.substr(0, wanted.find(", ")));
    if (!used.contains(name)) names.push_back(name);
    wanted.remove_prefix(std::min(name.size() + 2, wanted.size()));
  }
  return names;
}

}  // namespace conformance
