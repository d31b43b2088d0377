#include "formats/io/scratch_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/io/failure.hpp"
#include "formats/io/pending_file.hpp"

namespace cubelet {

File scratch_file_in(const std::string& folder) {
  int descriptor = open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (descriptor < 0) {  // not every file system has those
    std::string path = fmt::format("{}.XXXXXX{}", folder, PendingFile::kSuffix);
    descriptor = mkostemps(path.data(), PendingFile::kSuffix.size(), O_CLOEXEC);
    if (descriptor >= 0) unlink(path.c_str());
  }
  if (descriptor < 0) {
    throw Failure("cannot create a temporary file in {}: {}", folder, system_message(errno));
  }
  return File(descriptor);
}

std::string temporary_folder() {
  const char* named = std::getenv("TMPDIR");
  return std::string(named != nullptr && *named != 0 ? named : "/tmp") + '/';
}

}  // namespace cubelet
