// The exception for anything that is wrong with a file, worded for the user.
#pragma once

#include <fmt/core.h>

#include <string>
#include <utility>

#include "base/error.hpp"

namespace cubelet {

// These two only word an Error. Catch that, and ask for its fault.
class Failure : public Error {
 public:
  template <class... Parts>
  explicit Failure(fmt::format_string<Parts...> format, Parts&&... parts)
      : Error(Fault::kBadInput, fmt::format(format, std::forward<Parts>(parts)...)) {}
};

class WriteFailure : public Error {
 public:
  explicit WriteFailure(const std::string& reason)
      : Error(Fault::kCannotWrite, "cannot write the output: " + reason) {}
};

// Runs `action`, and puts `place` in front of the message of any Error but the output's.
template <class Action>
auto within(const std::string& place, Action&& action) {
  try {
    return action();
  } catch (const Error& error) {
    if (error.fault() == Fault::kCannotWrite) throw;
    throw Error(error.fault(), fmt::format("{}: {}", place, error.what()));
  }
}

// The message, with the options that mend a fault of the codec.
inline std::string with_remedy(const Error& error) {
  const std::string message = error.what();
  switch (error.fault()) {
    case Fault::kNoDevice:
      return message + "; use --device cpu or --device auto";
    case Fault::kDeviceMemory:
      return message + "; try another --memory, a smaller --brick, or --device cpu";
    default:
      return message;
  }
}

}  // namespace cubelet
