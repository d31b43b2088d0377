// Whether an output that exists will do for today's input, and whether it may be replaced.
#pragma once

#include "app/archive/stamp.hpp"

namespace cubelet::app {

struct Standing {
  enum class Freshness {
    kCurrent,
    kUnsure,  // only a comparison can tell
    kStale,   // or damaged
  };

  Freshness freshness = Freshness::kStale;
  // Empty only if cubelet wrote the output, nobody has changed it, and its source is today's input.
  std::string objection{};
  // The objection falls if the new output begins with all the bytes of this one.
  bool may_be_cut = false;
  // It was made from this input or a faithful copy, and so may take over that one's metadata.
  bool is_of_input = false;
};

// Checks the seal and every brick's checksum, and decodes nothing.
Standing standing_of_compressed(const std::string& output, Stamp wanted);
Standing standing_of_plain(const std::string& output, Stamp wanted);

// Throws Failure if an output is empty, cut or damaged, as far as opening it shows.
void require_whole(const std::string& output, Format format, bool compressed);

}  // namespace cubelet::app
