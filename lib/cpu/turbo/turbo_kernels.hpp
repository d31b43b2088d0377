// Turbo blocks, on the CPU, by code built for the best instruction set at hand.
#pragma once

#include <span>

#include "codec/turbo/body.hpp"
#include "codec/turbo/encoder.hpp"

namespace cubelet::cpu {

struct TurboWorkspace {
  alignas(64) uint32_t tile[kEdge * turbo::TurboTile::kPlanePitch / 2];
  turbo::TurboState state;
};

// Returns the size of the record in words. It is written only if it fits.
uint32_t encode_turbo_block(TurboWorkspace& workspace, const turbo::TurboTask& task,
                            const turbo::TurboBlock& block, const turbo::TurboRules& rules,
                            std::span<uint32_t> room);

// As turbo::read_block. At level 0 it writes the values too.
bool decode_turbo_block(TurboWorkspace& workspace, const turbo::TurboBlock& block,
                        turbo::TurboRecord record, int level = 0);

}  // namespace cubelet::cpu
