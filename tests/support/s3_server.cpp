#include "support/s3_server.h"

#include <fmt/core.h>

#include "support/sandbox.h"
#include "support/wait.h"

namespace cleave::test {

S3Server::S3Server(bool tls) : tls_(tls), home_(new_folder()) {
  if (tls) {
    output_of({"openssl", "req", "-x509", "-newkey", "ed25519", "-noenc", "-subj", "/CN=test",
               "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", home_ / "key", "-out",
               certificate()});
  }
  std::filesystem::create_directories(folder());
  start();
}

void S3Server::start() {
  static const std::string kFound = output_of({"scripts/provide", "rclone"});
  const std::filesystem::path log = home_ / "log";
  std::filesystem::remove(log);
  Command command{kFound.substr(0, kFound.find('\n')),
                  "serve",
                  "s3",
                  home_ / "data",
                  "--addr",
                  "127.0.0.1:" + port_,
                  "--auth-key",
                  fmt::format("{},{}", kKeyId, kSecret),
                  "--config",
                  "/dev/null",
                  "--cache-dir",
                  home_ / "cache"};
  if (tls_) command.insert(command.end(), {"--cert", certificate(), "--key", home_ / "key"});
  process_.emplace(command, log, log);
  wait_until("the S3 server listens", [&] {
    const std::string text = read_file(log);
    if (!process_->running()) throw Error(sqlstate::kInternal, "rclone has ended: {}", text);
    constexpr std::string_view kBeforePort = "://127.0.0.1:";
    const std::size_t at = text.find(kBeforePort);
    if (at == std::string::npos || !text.ends_with('\n')) return false;
    port_ = std::to_string(std::stoi(text.substr(at + kBeforePort.size())));
    return true;
  });
}

Command S3Server::environment() const {
  return {"env",
          "no_proxy=*",
          "AWS_ENDPOINT_URL_S3=",
          "AWS_ENDPOINT_URL=" + endpoint(),
          fmt::format("AWS_ACCESS_KEY_ID={}", kKeyId),
          fmt::format("AWS_SECRET_ACCESS_KEY={}", kSecret),
          "AWS_SESSION_TOKEN=",
          "AWS_REGION=eu-central-1"};
}

}  // namespace cleave::test
