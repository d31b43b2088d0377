// The keywords DATASUM and CHECKSUM, by the FITS standard 4.0, section 4.4.2.7 and appendix J.
#pragma once

#include "formats/anatomy/placement.hpp"

namespace cubelet::fits {

// Renews those that the unit with this header has.
void renew_checksums(File& file, uint64_t header_offset, uint64_t data_bytes);

}  // namespace cubelet::fits
