#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace httplib {
class Server;
}

namespace cleave::test {

// As much of a schema registry as its clients use, on a free loopback port.
class TestRegistry {
 public:
  // A secure one speaks TLS, and wants the user "cleave" with the password "hunter2".
  explicit TestRegistry(bool secure = false);
  ~TestRegistry();

  const std::string& url() const { return url_; }
  const std::filesystem::path& certificate() const { return certificate_; }

  // Returns its id. `more` are further members of the answer that gives it.
  int add(const std::string& subject, const std::string& schema, const std::string& more = "");
  std::vector<std::string> versions(const std::string& subject);

  // So many of the next requests get status 503.
  std::atomic<int> failures = 0;
  // Whether a subject's further versions are refused as incompatible.
  std::atomic<bool> strict = false;

 private:
  struct Answer {
    int status;
    std::string body;
  };

  Answer answer(const std::string& path, const std::string& body);

  std::recursive_mutex mutex_;
  // An id is a place here, from 1.
  std::vector<std::pair<std::string, std::string>> schemas_;
  std::map<std::string, std::vector<int>> subjects_;
  std::filesystem::path certificate_;
  std::string url_;
  std::unique_ptr<httplib::Server> server_;
  std::thread thread_;
};

}  // namespace cleave::test
