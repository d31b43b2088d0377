// The work items of a pass that other processes carry out, each on a box of whole bricks.
#pragma once

#include "base/array_io.hpp"
#include "guards/profile.hpp"
#include "pipeline/context.hpp"

namespace cubelet::pipeline {

struct BoxWork {
  BrickChunk chunk;
  BrickLayout layout;
  std::optional<ProfileTerms> terms{};       // if the values are to be profiled
  std::optional<EncodeSettings> settings{};  // if they are to be coded
  Box box{};
  std::vector<uint8_t> wanted{};     // for each of its bricks in C order, 1 unless it is left out
  std::vector<PlaneBound> planes{};  // empty, or one for each of the box's planes

  static auto parts(auto& self) {
    return std::tie(self.chunk, self.layout, self.terms, self.settings, self.box, self.wanted,
                    self.planes);
  }
};

struct BoxResult {
  Bytes findings;                    // of the profiler
  std::vector<EncodedBrick> bricks;  // the wanted ones, in C order
  std::string device;
  std::string note;

  static auto parts(auto& self) {
    return std::tie(self.findings, self.bricks, self.device, self.note);
  }
};

BoxResult do_box_work(Context& context, const BoxWork& work, ArrayReader& values, Element element,
                      const Dims& shape);

}  // namespace cubelet::pipeline
