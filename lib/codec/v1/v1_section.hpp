// The content of one section, which blocks take their parts from in turn.
#pragma once

#include "codec/sections.hpp"

namespace cubelet::v1 {

// As in any Arena, Arena::kSlack bytes past the end may be read.
class V1Section : public ByteReader {
 public:
  void load(ByteReader& body, uint64_t limit_bytes, SectionReader& sections) {
    ByteReader::operator=(ByteReader(content_.bytes(sections.get(body, limit_bytes, content_))));
  }

 private:
  Arena content_;
};

}  // namespace cubelet::v1
