// Passes that other processes carry out, each reading and coding a box of whole bricks.
#pragma once

#include "pipeline/context.hpp"
#include "pipeline/layout.hpp"

namespace cubelet::pipeline {

// One box of a pass. Doing it changes nothing, so it may be done twice.
struct Share {
  enum class Work : uint8_t { kRead, kScan, kEncode };

  Work work = Work::kRead;
  Box box;
  std::vector<uint8_t> wanted;     // for each of its bricks in C order, 1 unless it is left out
  EncodeSettings settings;         // a scan needs only the fills
  std::vector<PlaneBound> planes;  // empty, or one for each of the box's planes
};

struct ShareResult {
  Extremes extremes;                 // of a scan
  std::vector<EncodedBrick> bricks;  // the wanted ones, in C order
};

class Crew {
 public:
  // Nothing once the pass has no more.
  using Next = std::function<std::optional<Share>()>;
  using Take = std::function<void(const Share&, ShareResult&&)>;

  virtual ~Crew() = default;
  // Calls both on this thread, and takes the results in the order of their shares.
  virtual void run_pass(const Next& next, const Take& take) = 0;
};

// What a member of the crew does. `read` takes boxes in the whole layout's coordinates.
std::pair<ShareResult, CodecReport> do_share(Context& context, const BrickLayout& layout,
                                             const Share& share, const MoveValues& read);

}  // namespace cubelet::pipeline
