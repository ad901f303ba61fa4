#include "support/sandbox.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <system_error>

#include "core/base/error.h"

namespace cleave::test {

std::filesystem::path sandbox() {
  const char* folder = std::getenv("CLEAVE_SANDBOX");
  if (folder == nullptr) {
    throw Error(sqlstate::kWrongState, "run this program through scripts/in-sandbox");
  }
  return folder;
}

std::filesystem::path new_folder() {
  const std::filesystem::path servers = sandbox() / "servers";
  std::string folder = servers / "XXXXXX";
  struct stat parent {};
  if (stat(servers.c_str(), &parent) != 0 || mkdtemp(folder.data()) == nullptr ||
      chown(folder.c_str(), parent.st_uid, parent.st_gid) != 0) {
    throw std::system_error(errno, std::generic_category(), folder);
  }
  return folder;
}

std::string read_file(const std::filesystem::path& file) {
  std::ostringstream text;
  text << std::ifstream(file).rdbuf();
  return text.str();
}

void write_file(const std::filesystem::path& file, std::string_view text) {
  if (!(std::ofstream(file) << text << std::flush)) {
    throw Error(sqlstate::kIoError, "cannot write {}", file.string());
  }
}

}  // namespace cleave::test
