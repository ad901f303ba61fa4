#include "tools/format/test_registry.h"

// As Debian's library is built.
#define CPPHTTPLIB_OPENSSL_SUPPORT
#define CPPHTTPLIB_ZLIB_SUPPORT
#define CPPHTTPLIB_BROTLI_SUPPORT
#include <httplib.h>

#include "support/process.h"
#include "support/sandbox.h"
#include "support/wait.h"
#include "tools/format/decode/json.h"
#include "tools/format/json.h"

namespace cleave::test {

TestRegistry::TestRegistry(bool secure) {
  if (secure) {
    const std::filesystem::path folder = new_folder();
    certificate_ = folder / "certificate.pem";
    const std::filesystem::path key = folder / "key.pem";
    output_of({"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
               "-nodes", "-subj", "/CN=registry", "-addext", "subjectAltName=IP:127.0.0.1",
               "-keyout", key, "-out", certificate_});
    server_ = std::make_unique<httplib::SSLServer>(certificate_.c_str(), key.c_str());
  } else {
    server_ = std::make_unique<httplib::Server>();
  }
  const auto handle = [this, secure](const httplib::Request& request, httplib::Response& response) {
    const bool admitted =
        !secure || request.get_header_value("Authorization") ==
                       httplib::make_basic_authentication_header("cleave", "hunter2").second;
    const Answer given = admitted ? answer(request.path, request.body)
                                  : Answer{401, R"({"error_code":401,"message":"Unauthorized"})"};
    response.status = given.status;
    response.set_content(given.body, "application/vnd.schemaregistry.v1+json");
  };
  server_->Get(".*", handle).Post(".*", handle);
  url_ = fmt::format("http{}://127.0.0.1:{}", secure ? "s" : "",
                     server_->bind_to_any_port("127.0.0.1"));
  thread_ = std::thread([this] { server_->listen_after_bind(); });
  wait_until("the registry runs", [this] { return server_->is_running(); });
}

TestRegistry::~TestRegistry() {
  server_->stop();
  thread_.join();
}

int TestRegistry::add(const std::string& subject, const std::string& schema,
                      const std::string& more) {
  const std::scoped_lock lock(mutex_);
  schemas_.emplace_back(schema, more);
  return subjects_[subject].emplace_back(static_cast<int>(schemas_.size()));
}

std::vector<std::string> TestRegistry::versions(const std::string& subject) {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> texts;
  for (const int id : subjects_[subject]) texts.push_back(schemas_[id - 1].first);
  return texts;
}

TestRegistry::Answer TestRegistry::answer(const std::string& path, const std::string& body) {
  const std::scoped_lock lock(mutex_);
  if (failures > 0 && failures-- > 0) return {503, ""};
  Answer missing{404, R"({"error_code":40403,"message":"Schema not found"})"};
  const auto described = [&](int id) {
    if (id < 1 || id > std::ssize(schemas_)) return missing;
    return Answer{
        200, fmt::format(R"({{"id":{},"schema":{}{}}})", id,
                         format::json_string(schemas_[id - 1].first), schemas_[id - 1].second)};
  };
  std::smatch parts;
  if (std::regex_match(path, parts, std::regex(R"(/schemas/ids/(\d+))")))
    return described(std::stoi(parts[1]));
  if (!std::regex_match(path, parts, std::regex(R"(/subjects/([^/]+)(/versions)?(/(\d+))?)")))
    return {404, ""};
  const std::vector<int>& ids = subjects_[parts[1]];
  if (parts[4].matched) return described(ids.at(std::stoi(parts[4]) - 1));
  const std::string schema(format::decode::JsonParser().parse(body)["schema"].text);
  for (const int id : ids) {
    if (schemas_[id - 1].first == schema) return described(id);
  }
  if (!parts[2].matched) return missing;
  if (strict && !ids.empty()) return {409, R"({"error_code":409,"message":"is incompatible"})"};
  return {200, fmt::format(R"({{"id":{}}})", add(parts[1], schema))};
}

}  // namespace cleave::test
