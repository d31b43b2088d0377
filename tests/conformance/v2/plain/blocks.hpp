// "A body of blocks", of docs/format.md.
#pragma once

#include "conformance/plain/reader.hpp"
#include "conformance/plain/values.hpp"

namespace plain::v2 {

Values read_blocks(Reader& in, const Description& brick, Features& used);

}  // namespace plain::v2
