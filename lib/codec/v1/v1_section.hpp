// The content of one section, which blocks take their parts from in turn.
#pragma once

#include "codec/sections.hpp"

namespace cubelet::v1 {

// As in any Arena, Arena::kSlack bytes past the end may be read.
class V1Section : public ByteReader {
 public:
  void load(ByteReader& body, uint64_t limit_bytes, SectionReader& sections) {
    const StoredSection section(body, limit_bytes);
    const ArenaSlot slot = content_.allocate(section.size_bytes);
    sections.read(section, content_.data() + slot.start);
    ByteReader::operator=(ByteReader(content_.bytes(slot)));
  }

 private:
  Arena content_;
};

}  // namespace cubelet::v1
