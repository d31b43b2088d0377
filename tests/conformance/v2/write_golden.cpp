// Rewrites the golden bricks of version 2, and the table of odds that its text refers to. What a
// released version has written must decode for ever, so this is for a format that is still
// changing.
#include <fmt/core.h>

#include <fstream>
#include <map>

#include "bitstream/v2/class_odds.hpp"
#include "conformance/checkout.hpp"
#include "conformance/golden.hpp"
#include "conformance/reseal.hpp"
#include "conformance/v2/cases.hpp"

namespace conformance {
namespace {

constexpr size_t kMostGoldenBytes = 12000;

std::ofstream create(const std::filesystem::path& path) {
  std::ofstream file;
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file.open(path, std::ios::binary);
  return file;
}

void write_odds() {
  std::ofstream table = create(in_checkout("docs") / "format-odds.tsv");
  table << "family\tband\tthirds\tkind\tP0\tP1\tP2\tP3\tP4\tP5\n";
  for (int row = 0; row < cubelet::kClassFamilies * cubelet::kClassContexts; ++row) {
    table << fmt::format("{}\t{}\t{}\t{}", row / 45, row / 9 % 5, row / 3 % 3, row % 3);
    for (int i = 0; i < 6; ++i) table << '\t' << int{cubelet::class_odds().of[6 * row + i]};
    table << '\n';
  }
  table.close();
}

// Empty if the text accepts the brick.
std::string cause_of_refusal(const Bytes& brick) {
  try {
    plain::Features used;
    plain::decode(brick, used);
  } catch (const plain::Damaged& damage) {
    return damage.what();
  } catch (const plain::NewerFormat&) {
    return "";
  }
  return "";
}

std::string name_for(const std::string& cause) {
  std::string name = "bad_";
  for (const char letter : cause) {
    if (letter != '\'') name += letter == ' ' ? '_' : letter;
  }
  return name;
}

// The smallest brick that random changes find for each cause.
std::map<std::string, Bytes> find_damaged(const std::vector<Sample>& samples) {
  std::map<std::string, Bytes> found;
  const auto offer = [&](const Bytes& brick) {
    const std::string cause = cause_of_refusal(brick);
    if (cause.empty()) return;
    Bytes& best = found[name_for(cause)];
    if (best.empty() || brick.size() < best.size()) best = brick;
  };
  std::mt19937 random(1);
  for (const Sample& sample : samples) {
    const uint64_t size_bytes = cubelet::read_brick_header(sample.brick).size_bytes;
    for (int round = 0; round < 200 && size_bytes <= 20000; ++round) {
      const Bytes brick = altered(sample.brick, 0, random);
      // A larger chunk would only take longer.
      bool grew = false;
      outcome_of([&] {
        grew = cubelet::read_brick_header(brick).size_bytes > size_bytes;
        return Bytes();
      });
      if (!grew) offer(brick);
    }
    Bytes unsealed = sample.brick;
    unsealed[unsealed.size() / 2] ^= std::byte{1};
    offer(unsealed);
  }
  return found;
}

void write_golden() {
  std::vector<Sample> samples = encode_samples(1);
  std::erase_if(samples,
                [](const Sample& sample) { return sample.brick.size() > kMostGoldenBytes; });
  for (const auto& [name, brick] : find_damaged(samples)) samples.push_back({name, brick});
  Bytes later = samples[0].brick;
  later[4] = std::byte{200};
  reseal(later);
  samples.push_back({"version_200", later});

  const std::filesystem::path folder = in_checkout("tests/conformance/v2");
  std::filesystem::remove_all(folder / "golden");
  std::filesystem::create_directory(folder / "golden");
  std::ofstream table = create(folder / "golden.tsv");
  for (const auto& [name, brick] : samples) {
    plain::Features used;
    table << name << '\t' << by_the_text(brick, used) << '\n';
    std::ofstream file = create(folder / "golden" / (name + ".brick"));
    file.write(reinterpret_cast<const char*>(brick.data()), std::ssize(brick));
    file.close();
  }
  table.close();
  fmt::print("wrote {} bricks to {}\n", samples.size(), folder.string());
}

}  // namespace
}  // namespace conformance

int main() {
  conformance::write_odds();
  conformance::write_golden();
}
