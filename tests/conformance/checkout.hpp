// Finds the checkout's data files.
#pragma once

#include <filesystem>

// A program that was carried to another machine looks from the folder that it runs in.
inline std::filesystem::path in_checkout(const std::filesystem::path& file) {
  const std::filesystem::path root = CUBELET_CHECKOUT;
  return std::filesystem::exists(root / file) ? root / file : file;
}
