#include "app/cli/other_formats.hpp"

#include <fmt/format.h>

#include <sstream>

#include "formats/io/words.hpp"

namespace cubelet::app {

Option include_option() {
  return {"include", "FORMATS", "with -r, also take all, or netcdf3,tiff,mrc,nifti,segy,fits"};
}

OtherFormats::OtherFormats(const Arguments& arguments) {
  for (const std::string& list : arguments.all("include")) {
    std::istringstream words(lower_case(list) + ',');
    for (std::string word; std::getline(words, word, ',');) {
      std::vector<std::string_view> known;
      for (const ForeignFormat* format : foreign_formats()) {
        known.emplace_back(format->name);
        if (word == "all" || word == format->name) included_.insert(format);
      }
      if (word == "all" || std::ranges::count(known, word) > 0) continue;
      throw UsageError("--include: '{}' is not all, or one of {}", word, fmt::join(known, ", "));
    }
  }
}

bool OtherFormats::takes(const std::string& path) const {
  try {
    return !included_.empty() && included_.contains(foreign_format_of_contents(File(path)));
  } catch (const Error&) {
    return false;
  }
}

void OtherFormats::leave_file(const std::string& path) {
  try {
    const File file(path);
    if (const char* name = unread_format_of(file)) {
      ++unread_counts_[name];
    } else if (const ForeignFormat* format = foreign_format_of_contents(file)) {
      left_formats_.insert(format);
      ++left_count_;
      left_bytes_ += file.size();
    }
  } catch (const Error&) {
    return;  // a copy of it will say why it cannot be read
  }
}

std::vector<std::string> OtherFormats::remarks(bool are_copied) const {
  const char* fate = are_copied ? "copied" : "left out";
  std::vector<std::string> lines;
  std::vector<std::string_view> names;
  std::vector<std::string> titles;
  for (const ForeignFormat* format : foreign_formats()) {
    if (!left_formats_.contains(format)) continue;
    names.emplace_back(format->name);
    titles.emplace_back(format->title);
  }
  if (!names.empty()) {
    lines.push_back(fmt::format("{}: {} in {} ({}), which --include {} would take", fate,
                                size_text(left_bytes_), counted(left_count_, "file"),
                                fmt::join(titles, ", "), fmt::join(names, ",")));
  }
  titles.clear();
  if (zarr_count_ > 0) titles.push_back(counted(zarr_count_, "Zarr store"));
  for (const auto& [name, count] : unread_counts_) titles.push_back(counted(count, name + " file"));
  if (!titles.empty()) {
    lines.push_back(
        fmt::format("{}: {}, which the command does not compress", fate, fmt::join(titles, ", ")));
  }
  return lines;
}

}  // namespace cubelet::app
