// Finding out whether another program may still be writing to a file.
#pragma once

#include <string>

#include "formats/io/file.hpp"

namespace cubelet {

// Asks the kernel for a lease, which it grants only while nobody has the file open for writing or
// mapped so. Writers that come later wait until this goes.
class WriterCheck {
 public:
  explicit WriterCheck(const std::string& path);

  // Throws Failure if a writer has the file. Where the kernel cannot say, as for another user's
  // file or one that other machines share, it does so too if the file has changed lately.
  void require_none() const;

  // Waits until any further write is sure to move the file's times, which takes a clock tick at
  // most. False if that cannot be, since a writer has it.
  [[nodiscard]] bool settle() const;

 private:
  [[nodiscard]] bool sees_writer() const;

  File file_;
  bool is_local_;
  int lease_error_ = 0;
};

}  // namespace cubelet
