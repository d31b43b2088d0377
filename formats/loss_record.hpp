// What a restored array says that it has lost, and whether that is still true of its values.
#pragma once

#include "formats/container.hpp"

namespace cubelet {

// The text of the attribute. The checksum takes under kChecksumTextBytes of it.
inline constexpr size_t kChecksumTextBytes = 32;
std::string loss_text(Loss loss, std::optional<uint64_t> checksum);

// What a numeric entry's values have lost on earlier trips. Nothing once they have been changed,
// which takes a pass over them to see.
std::optional<Loss> confirmed_loss(const Container& input, const Entry& entry, ArrayReader& values);

}  // namespace cubelet
