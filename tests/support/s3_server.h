#pragma once

#include "support/process.h"

namespace cleave::test {

// rclone's S3 server on a free loopback port, with authentication and one bucket.
class S3Server {
 public:
  static constexpr const char* kBucket = "logs";
  static constexpr const char* kKeyId = "AKIATEST";
  static constexpr const char* kSecret = "s3cr3t/with+signs";

  // With `tls`, it speaks HTTPS under a certificate of its own.
  explicit S3Server(bool tls = false);

  // On the same port as before.
  void start();
  void stop() { process_.reset(); }

  std::string endpoint() const {
    return (tls_ ? "https://127.0.0.1:" : "http://127.0.0.1:") + port_;
  }
  std::filesystem::path certificate() const { return home_ / "certificate"; }
  // Where the bucket's objects are files.
  std::filesystem::path folder() const { return home_ / "data" / kBucket; }
  // To put before a command, which then has the server's AWS_* variables.
  Command environment() const;

 private:
  bool tls_;
  std::filesystem::path home_;
  std::string port_ = "0";
  std::optional<Process> process_;
};

}  // namespace cleave::test
