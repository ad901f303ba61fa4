#include "support/installation.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "support/sandbox.h"

namespace cleave::test {

std::filesystem::path new_sandbox() {
  const char* folder = std::getenv("CLEAVE_NEW_SANDBOX");
  return folder != nullptr && *folder != '\0' ? folder : sandbox();
}

int major_version_of(const std::filesystem::path& data) {
  return std::stoi(read_file(data / "PG_VERSION"));
}

std::filesystem::path sandbox_for(const std::filesystem::path& data) {
  return major_version_of(data) == major_version_of(sandbox() / "servers/template") ? sandbox()
                                                                                    : new_sandbox();
}

Command as_owner_of(const std::filesystem::path& folder, Command command) {
  struct stat owner {};
  if (geteuid() == 0 && stat(folder.c_str(), &owner) == 0) {
    command.insert(command.begin(),
                   {"setpriv", "--reuid", std::to_string(owner.st_uid), "--regid",
                    std::to_string(owner.st_gid), "--clear-groups", "--pdeathsig", "keep"});
  }
  return command;
}

}  // namespace cleave::test
