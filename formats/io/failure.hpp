// The exception for anything that is wrong with a file, worded for the user.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace cubelet::formats {

class Failure : public std::runtime_error {
 public:
  template <class... Parts>
  explicit Failure(fmt::format_string<Parts...> format, Parts&&... parts)
      : std::runtime_error(fmt::format(format, std::forward<Parts>(parts)...)) {}
};

// The output cannot be written, which says nothing about the input.
class WriteFailure : public Failure {
 public:
  explicit WriteFailure(const std::string& reason)
      : Failure("cannot write the output: {}", reason) {}
};

// Runs `action`, and puts `place` in front of the message of any Failure of the input.
template <class Action>
auto within(const std::string& place, Action&& action) {
  try {
    return action();
  } catch (const WriteFailure&) {
    throw;
  } catch (const Failure& failure) {
    throw Failure("{}: {}", place, failure.what());
  }
}

}  // namespace cubelet::formats
