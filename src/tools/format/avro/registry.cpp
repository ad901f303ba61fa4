#include "tools/format/avro/registry.h"

#include <curl/curl.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <memory>
#include <sstream>

#include "tools/format/decode/json.h"
#include "tools/format/json.h"
#include "tools/format/unreadable.h"
#include "tools/program/retry.h"

namespace cleave::format::avro {
namespace {

using decode::Json;
using decode::JsonParser;

constexpr SqlState kRefused{"28000"};
constexpr long kConnectSeconds = 5;
constexpr long kAnswerSeconds = 15;
constexpr std::size_t kLargestAnswer = std::size_t{16} << 20U;
constexpr std::size_t kMostReferences = 200;

constexpr long kOk = 200;
constexpr long kUnauthorized = 401;
constexpr long kForbidden = 403;
constexpr long kNotFound = 404;
constexpr long kConflict = 409;
constexpr long kTooManyRequests = 429;
constexpr long kServerError = 500;
// The registry's own code, which a mere web server's 404 lacks.
constexpr std::string_view kNoSuchSchema = "40403";

struct Setting {
  std::string_view name;
  std::string RegistryOptions::*member;
};

constexpr Setting kSettings[] = {{"basic.auth.user.info", &RegistryOptions::credentials},
                                 {"ssl.ca.location", &RegistryOptions::authorities},
                                 {"ssl.certificate.location", &RegistryOptions::certificate},
                                 {"ssl.key.location", &RegistryOptions::key},
                                 {"ssl.key.password", &RegistryOptions::key_password}};

std::string owned(char* text) {
  const std::unique_ptr<char, decltype(&curl_free)> owner(text, curl_free);
  return text != nullptr ? text : "";
}

std::string escaped(std::string_view text) {
  return owned(curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())));
}

void add_url(RegistryOptions& options, const std::string& text) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> url(curl_url(), curl_url_cleanup);
  const auto part = [&](CURLUPart which, unsigned flags = 0) {
    char* value = nullptr;
    curl_url_get(url.get(), which, &value, flags);
    return owned(value);
  };
  // An "@" further on is part of a password that has a "/" in it.
  if (curl_url_set(url.get(), CURLUPART_URL, text.c_str(), 0) != CURLUE_OK ||
      (part(CURLUPART_SCHEME) != "http" && part(CURLUPART_SCHEME) != "https") ||
      part(CURLUPART_PATH).find('@') != std::string::npos || !part(CURLUPART_QUERY).empty() ||
      !part(CURLUPART_FRAGMENT).empty()) {
    throw Error(sqlstate::kInvalidParameter,
                "the schema registry's URL is not http[s]://[USER:PASSWORD@]HOST[:PORT][/PATH]");
  }
  if (!part(CURLUPART_USER).empty() && options.credentials.empty()) {
    options.credentials =
        part(CURLUPART_USER, CURLU_URLDECODE) + ':' + part(CURLUPART_PASSWORD, CURLU_URLDECODE);
  }
  for (const CURLUPart secret : {CURLUPART_USER, CURLUPART_PASSWORD})
    curl_url_set(url.get(), secret, nullptr, 0);
  const std::string bare = part(CURLUPART_URL);
  options.urls.push_back(bare.substr(0, bare.find_last_not_of('/') + 1));
}

std::size_t take_body(char* bytes, std::size_t /*one*/, std::size_t count, void* to) {
  std::string& body = *static_cast<std::string*>(to);
  if (body.size() + count > kLargestAnswer) return 0;
  body.append(bytes, count);
  return count;
}

// Empty if the answer is not a registry's.
std::string member_of(const std::string& answer, std::string_view name) {
  try {
    return std::string(JsonParser().parse(answer)[name].text);
  } catch (const Error&) {
    return "";
  }
}

Error unexpected(long status, const std::string& answer, std::string_view request) {
  const std::string message = member_of(answer, "message");
  return Error(kRefused, "the schema registry answers {} with HTTP status {}{}", request, status,
               message.empty() ? "" : ": " + message)
      .with_hint("{}", status == kUnauthorized || status == kForbidden
                           ? "Check basic.auth.user.info, and that user's rights."
                           : "Check that the URL is a schema registry's.");
}

}  // namespace

std::vector<std::string> registry_settings() {
  std::vector<std::string> names{"url"};
  for (const Setting& setting : kSettings) names.emplace_back(setting.name);
  return names;
}

void RegistryOptions::set(std::string_view name, const std::string& value) {
  if (name == "url") {
    urls.clear();
    std::istringstream list(value);
    for (std::string url; std::getline(list >> std::ws, url, ',');)
      add_url(*this, url.substr(0, url.find_last_not_of(' ') + 1));
    if (urls.empty()) add_url(*this, "");
    return;
  }
  const auto* setting = std::ranges::find(kSettings, name, &Setting::name);
  if (setting == std::end(kSettings)) {
    throw Error(sqlstate::kInvalidParameter, "that is no setting of the schema registry")
        .with_hint("There are {}.", fmt::join(registry_settings(), ", "));
  }
  this->*setting->member = value;
}

Registry::Registry(RegistryOptions options, Patience patience)
    : options_(std::move(options)), patience_(std::move(patience)) {}

Registry::Answer Registry::ask_at(const std::string& url, const std::string& path,
                                  const std::string* body) const {
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl(curl_easy_init(),
                                                                 curl_easy_cleanup);
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(
      curl_slist_append(nullptr, "Content-Type: application/vnd.schemaregistry.v1+json"),
      curl_slist_free_all);
  if (!curl || !headers) throw std::bad_alloc();
  const auto set = [&](CURLoption option, auto value) {
    curl_easy_setopt(curl.get(), option, value);
  };
  const auto set_if_given = [&](CURLoption option, const std::string& value) {
    if (!value.empty()) set(option, value.c_str());
  };
  Answer answer;
  char cause[CURL_ERROR_SIZE] = "";
  set(CURLOPT_URL, (url + path).c_str());
  set(CURLOPT_ERRORBUFFER, +cause);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  set(CURLOPT_TIMEOUT, kAnswerSeconds);
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_WRITEFUNCTION, take_body);
  set(CURLOPT_WRITEDATA, &answer.body);
  if (body != nullptr) set(CURLOPT_POSTFIELDS, body->c_str());
  // As for the brokers, a proxy that the environment names for other programs is not used.
  set(CURLOPT_PROXY, "");
  set_if_given(CURLOPT_USERPWD, options_.credentials);
  set_if_given(CURLOPT_CAINFO, options_.authorities);
  set_if_given(CURLOPT_SSLCERT, options_.certificate);
  set_if_given(CURLOPT_SSLKEY, options_.key);
  set_if_given(CURLOPT_KEYPASSWD, options_.key_password);
  const CURLcode code = curl_easy_perform(curl.get());
  if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE ||
      code == CURLE_SSL_CERTPROBLEM) {
    throw Error(kRefused, "cannot use TLS with the schema registry at {}: {}", url, +cause)
        .with_hint("Check ssl.ca.location, ssl.certificate.location and ssl.key.location.");
  }
  if (code != CURLE_OK) {
    throw Error(sqlstate::kCannotConnect, "cannot reach {}: {}", url, curl_easy_strerror(code));
  }
  curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &answer.status);
  if (answer.status >= kServerError || answer.status == kTooManyRequests) {
    throw Error(sqlstate::kConnectionFailure, "{} fails with HTTP status {}", url, answer.status);
  }
  return answer;
}

Registry::Answer Registry::ask(const std::string& path, const std::string* body) {
  program::Retry retry("schema registry", patience_.limit);
  for (std::size_t attempt = 1;; ++attempt) {
    try {
      Answer answer = ask_at(options_.urls.front(), path, body);
      retry.succeeded();
      patience_.watcher(std::nullopt);
      return answer;
    } catch (const Error& error) {
      if (error.state() == kRefused) throw;
      std::rotate(options_.urls.begin(), options_.urls.begin() + 1, options_.urls.end());
      if (attempt % options_.urls.size() != 0) continue;
      patience_.watcher("schema registry: " + error.message());
      retry.failed(error);
      patience_.waiter->sleep_until(retry.next_attempt());
    }
  }
}

void Registry::collect(const std::string& path, std::vector<std::string>& seen,
                       std::vector<std::string>& schemas) {
  if (std::ranges::count(seen, path) > 0) return;
  if (seen.size() > kMostReferences) throw Error(kUnreadable, "a schema has too many references");
  seen.push_back(path);
  const Answer answer = ask(path);
  if (answer.status == kNotFound && member_of(answer.body, "error_code") == kNoSuchSchema) {
    throw Error(kUnreadable, "the schema registry has no {}", path)
        .with_detail("Is it the registry that the topic was written with?");
  }
  if (answer.status != kOk || member_of(answer.body, "schema").empty())
    throw unexpected(answer.status, answer.body, path);
  JsonParser parser;
  const Json& found = parser.parse(answer.body);
  if (const std::string_view kind = found["schemaType"].text; !kind.empty() && kind != "AVRO") {
    throw Error(kUnreadable, "the message's schema is {}, not Avro", kind);
  }
  for (const Json& reference : found["references"]) {
    collect(fmt::format("/subjects/{}/versions/{}?deleted=true", escaped(reference["subject"].text),
                        escaped(reference["version"].text)),
            seen, schemas);
  }
  schemas.emplace_back(found["schema"].text);
}

std::vector<std::string> Registry::fetch(SchemaId id) {
  std::vector<std::string> seen;
  std::vector<std::string> schemas;
  collect(fmt::format("/schemas/ids/{}", id), seen, schemas);
  return schemas;
}

std::optional<SchemaId> Registry::enter(const std::string& subject, const std::string& schema) {
  const std::string body = fmt::format(R"({{"schema":{}}})", json_string(schema));
  const std::string path = "/subjects/" + escaped(subject);
  // Looking it up needs no right to write, and works while the registry is read-only.
  Answer answer = ask(path, &body);
  if (answer.status != kOk) answer = ask(path + "/versions", &body);
  if (answer.status == kConflict) {
    refusal_ = member_of(answer.body, "message");
    return std::nullopt;
  }
  const std::string digits = member_of(answer.body, "id");
  SchemaId id = 0;
  if (answer.status != kOk ||
      std::from_chars(digits.data(), digits.data() + digits.size(), id).ec != std::errc{}) {
    throw unexpected(answer.status, answer.body, path + "/versions");
  }
  return id;
}

}  // namespace cleave::format::avro
