#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/error.h"
#include "core/pq/waiter.h"

namespace cleave::format::avro {

using SchemaId = std::uint32_t;

struct RegistryOptions {
  // Tried in turn. Never with a password.
  std::vector<std::string> urls;
  // USER:PASSWORD
  std::string credentials;
  // Files in PEM format.
  std::string authorities;
  std::string certificate;
  std::string key;
  std::string key_password;

  // By the names of Confluent's clients, after "schema.registry.". Errors do not quote the value.
  void set(std::string_view name, const std::string& value);
};

// The names that RegistryOptions::set() takes.
std::vector<std::string> registry_settings();

// A client of the REST API of Confluent's schema registry. An Error is of class 08 while the
// registry is away, and of class 28 when it or its certificate cannot be trusted or refuses us.
class Registry {
 public:
  // How long an outage is waited out. For ever without `limit`.
  struct Patience {
    std::optional<Duration> limit;
    pq::Waiter* waiter;
    // Is told the cause while the registry is away, and nothing when it is back.
    std::function<void(std::optional<std::string>)> watcher = [](const auto& /*cause*/) {};
  };

  Registry(RegistryOptions options, Patience patience);

  // The schemas that this one refers to, each before those that use it, and then its own text.
  // Throws kUnreadable if there is no such Avro schema.
  std::vector<std::string> fetch(SchemaId id);
  // Empty when the subject's compatibility rule refuses it; refusal() then says why.
  std::optional<SchemaId> enter(const std::string& subject, const std::string& schema);
  const std::string& refusal() const { return refusal_; }

 private:
  struct Answer {
    long status = 0;
    std::string body;
  };

  Answer ask(const std::string& path, const std::string* body = nullptr);
  Answer ask_at(const std::string& url, const std::string& path, const std::string* body) const;
  void collect(const std::string& path, std::vector<std::string>& seen,
               std::vector<std::string>& schemas);

  RegistryOptions options_;
  Patience patience_;
  std::string refusal_;
};

}  // namespace cleave::format::avro
