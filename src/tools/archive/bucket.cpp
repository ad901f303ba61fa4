#include "tools/archive/bucket.h"

#include <curl/curl.h>
#include <openssl/evp.h>

#include <algorithm>
#include <map>
#include <pugixml.hpp>
#include <random>
#include <thread>

#include "core/base/back_off.h"
#include "tools/archive/store.h"
#include "tools/feed/sink.h"

namespace cleave::archive {

struct Bucket::Request {
  std::string method;
  // For errors, as in "cannot read".
  std::string_view action;
  std::string key;
  // With these it is a request to the bucket. libcurl 7.88 signs them in the order given.
  std::map<std::string, std::string> query{};
  std::vector<std::string> headers{};
  const Body* body = nullptr;
  // The element that a proper answer consists of, if it is XML.
  const char* answer = nullptr;
  bool may_be_absent = false;
};

struct Bucket::Response {
  CURLcode transfer = CURLE_OK;
  long status = 0;  // NOLINT(google-runtime-int)
  std::string body;
  pugi::xml_document xml;
  // Empty after a success.
  std::string problem;
  std::string region;

  std::string_view code() const { return xml.child("Error").child_value("Code"); }
  bool absent() const { return status == 404 && code() != "NoSuchBucket"; }

  bool may_pass() const {
    if (transfer != CURLE_OK) {
      return transfer != CURLE_PEER_FAILED_VERIFICATION && transfer != CURLE_SSL_CACERT_BADFILE &&
             transfer != CURLE_URL_MALFORMAT;
    }
    // A copy that fails midway has had its 200.
    return status == 200 || status == 408 || status == 409 || status == 429 ||
           (status >= 500 && status != 501) || code() == "RequestTimeout" ||
           code() == "BadDigest" || code() == "IncompleteBody";
  }
};

namespace {

// The source waits meanwhile, so a longer outage is sat out with the archive closed.
constexpr std::chrono::seconds kPatience{3};
constexpr long kConnectSeconds = 10;  // NOLINT(google-runtime-int)
constexpr long kSilenceSeconds = 30;  // NOLINT(google-runtime-int)

std::string escaped(std::string_view text) {
  if (text.empty()) return {};
  const std::unique_ptr<char, decltype(&curl_free)> result(
      curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
  return result.get();
}

// libcurl signs the path as it is sent, and S3 expects all but the slashes to be escaped in it.
std::string escaped_path(std::string_view key) {
  std::string path;
  for (std::size_t slash = 0; (slash = key.find('/')) != std::string_view::npos;) {
    path += escaped(key.substr(0, slash)) + '/';
    key.remove_prefix(slash + 1);
  }
  return path + escaped(key);
}

// The store checks it, and a bucket with Object Lock demands it.
std::string content_md5(const Bucket::Body& body) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(),
                                                                        EVP_MD_CTX_free);
  if (EVP_DigestInit(context.get(), EVP_md5()) != 1) {
    throw Error(feed::kUndeliverable, "OpenSSL offers no MD5, with which S3 checks an upload");
  }
  std::vector<char> piece(std::min<std::uint64_t>(body.size, 256 << 10));
  for (std::uint64_t position = 0; position < body.size;) {
    const std::size_t size = body.read(position, piece.data(), piece.size());
    EVP_DigestUpdate(context.get(), piece.data(), size);
    position += size;
  }
  std::array<unsigned char, 16> digest{};
  EVP_DigestFinal(context.get(), digest.data(), nullptr);
  std::array<unsigned char, 25> text{};
  EVP_EncodeBlock(text.data(), digest.data(), digest.size());
  return fmt::format("Content-MD5: {}", reinterpret_cast<const char*>(text.data()));
}

// No exception may pass through libcurl.
struct Upload {
  const Bucket::Body* body;
  std::uint64_t position = 0;
  std::exception_ptr failure{};

  static std::size_t read(char* into, std::size_t size, std::size_t count, void* self) {
    Upload& upload = *static_cast<Upload*>(self);
    if (upload.position >= upload.body->size) return 0;
    try {
      const std::size_t copied = upload.body->read(upload.position, into, size * count);
      upload.position += copied;
      return copied;
    } catch (...) {
      upload.failure = std::current_exception();
      return CURL_READFUNC_ABORT;
    }
  }

  // For a connection that the server had closed while it was idle.
  static int seek(void* self, curl_off_t position, int /*origin*/) {
    static_cast<Upload*>(self)->position = position;
    return CURL_SEEKFUNC_OK;
  }
};

std::size_t collect(char* bytes, std::size_t size, std::size_t count, void* text) {
  constexpr std::size_t kLongestAnswer = 64 << 20;
  std::string& body = *static_cast<std::string*>(text);
  return body.append(bytes, size * count).size() > kLongestAnswer ? 0 : size * count;
}

}  // namespace

void Bucket::Close::operator()(void* handle) const { curl_easy_cleanup(handle); }

Bucket::Bucket(BucketAddress address) : address_(std::move(address)) {
  [[maybe_unused]] static const CURLcode kReady = curl_global_init(CURL_GLOBAL_DEFAULT);
}

std::string Bucket::address(const std::string& key) const {
  std::string url = fmt::format("s3://{}/{}{}", address_.bucket, address_.prefix, key);
  if (url.ends_with('/')) url.pop_back();
  return url;
}

Bucket::Response Bucket::send_once(const Request& request) const {
  std::string url = address_.url + '/';
  if (request.query.empty()) url += escaped_path(address_.prefix + request.key);
  char separator = '?';
  for (const auto& [name, value] : request.query) {
    url += fmt::format("{}{}={}", std::exchange(separator, '&'), name, escaped(value));
  }

  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(nullptr, curl_slist_free_all);
  const auto add = [&](const std::string& header) {
    headers.reset(curl_slist_append(headers.release(), header.c_str()));
  };
  // S3 demands this header, which libcurl 7.88 does not add. Content-MD5 is signed in its place.
  add("x-amz-content-sha256: UNSIGNED-PAYLOAD");
  if (!address_.token.empty()) add("x-amz-security-token: " + address_.token);
  std::ranges::for_each(request.headers, add);

  Handle handle;
  if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
    handle = std::move(idle_.back());
    idle_.pop_back();
  }
  if (!handle) handle.reset(curl_easy_init());
  const auto set = [&](CURLoption option, auto value) {
    curl_easy_setopt(handle.get(), option, value);
  };
  Response response;
  Upload upload{request.body};
  std::array<char, CURL_ERROR_SIZE> reason{};
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_AWS_SIGV4, fmt::format("aws:amz:{}:s3", address_.region).c_str());
  set(CURLOPT_USERNAME, address_.key_id.c_str());
  set(CURLOPT_PASSWORD, address_.secret.c_str());
  if (!address_.ca_bundle.empty()) set(CURLOPT_CAINFO, address_.ca_bundle.c_str());
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, kSilenceSeconds);
  set(CURLOPT_ERRORBUFFER, reason.data());
  set(CURLOPT_WRITEFUNCTION, collect);
  set(CURLOPT_WRITEDATA, &response.body);
  if (request.body != nullptr) {
    set(CURLOPT_UPLOAD, 1L);
    set(CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(request.body->size));
    set(CURLOPT_READFUNCTION, Upload::read);
    set(CURLOPT_READDATA, &upload);
    set(CURLOPT_SEEKFUNCTION, Upload::seek);
    set(CURLOPT_SEEKDATA, &upload);
  } else if (request.method == "HEAD") {
    set(CURLOPT_NOBODY, 1L);
  } else {
    set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  }
  response.transfer = curl_easy_perform(handle.get());
  if (response.transfer == CURLE_OK) {
    curl_easy_getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &response.status);
  }
  if (curl_header* header = nullptr; curl_easy_header(handle.get(), "x-amz-bucket-region", 0,
                                                      CURLH_HEADER, -1, &header) == CURLHE_OK) {
    response.region = header->value;
  }
  curl_easy_reset(handle.get());
  {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(handle));
  }
  if (upload.failure) std::rethrow_exception(upload.failure);

  const bool accepted = response.status / 100 == 2;
  if (request.answer != nullptr || !accepted) {
    if (!response.xml.load_buffer(response.body.data(), response.body.size())) response.xml.reset();
  }
  if (response.transfer != CURLE_OK) {
    response.problem = reason[0] != '\0' ? reason.data() : curl_easy_strerror(response.transfer);
  } else if (!response.code().empty()) {
    response.problem =
        fmt::format("{}: {}", response.code(), response.xml.child("Error").child_value("Message"));
  } else if (!accepted) {
    response.problem = fmt::format("HTTP status {}", response.status);
  } else if (request.answer != nullptr && !response.xml.child(request.answer)) {
    response.problem = "the answer is not one of S3";
  }
  return response;
}

Bucket::Response Bucket::send(const Request& request) const {
  thread_local std::minstd_rand random{std::random_device{}()};
  std::optional<Deadline> limit;
  constexpr BackOff kBackOff{Milliseconds{20}, kPatience};
  for (int attempts = 1;; ++attempts) {
    Response response = send_once(request);
    if (response.problem.empty() || (request.may_be_absent && response.absent())) return response;
    if (!limit) limit = after(kPatience);
    const Duration pause = kBackOff.pause_after(attempts);
    if (!response.may_pass() || after(pause) >= *limit) fail(request, response);
    std::this_thread::sleep_for(pause / 2 + pause * (random() % 50) / 100);
  }
}

void Bucket::fail(const Request& request, const Response& response) const {
  // A store may quote the request.
  std::string problem = response.problem;
  for (const std::string& secret : {address_.secret, address_.token}) {
    constexpr std::string_view kHidden = "[hidden]";
    for (std::size_t at = 0; !secret.empty() && (at = problem.find(secret, at)) != problem.npos;
         at += kHidden.size()) {
      problem.replace(at, secret.size(), kHidden);
    }
  }
  std::string hint = "Check --s3-endpoint or AWS_ENDPOINT_URL, and that the store is up.";
  if (!response.region.empty() && response.region != address_.region) {
    hint = fmt::format("Set AWS_REGION to {}.", response.region);
  } else if (response.code() == "NoSuchBucket") {
    hint = "Make the bucket, or check --out.";
  } else if (response.transfer == CURLE_PEER_FAILED_VERIFICATION) {
    hint = "For a certificate of your own authority, set AWS_CA_BUNDLE.";
  } else if (response.status / 100 == 4 && !response.may_pass()) {
    hint =
        "Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN and AWS_REGION, and that"
        " they may list, get, put and delete below the prefix.";
  }
  throw Error(response.may_pass() ? kStoreAway : feed::kUndeliverable, "cannot {} \"{}\": {}",
              request.action, address(request.key), problem)
      .with_hint("{}", hint);
}

bool Bucket::has(const std::string& key) const {
  return !send({.method = "HEAD", .action = "look for", .key = key, .may_be_absent = true})
              .absent();
}

bool Bucket::has_any_below(const std::string& folder) const {
  const Response response = send(
      {.method = "GET",
       .action = "list",
       .key = folder,
       .query{{"list-type", "2"}, {"max-keys", "1"}, {"prefix", address_.prefix + folder + '/'}},
       .answer = "ListBucketResult"});
  const pugi::xml_node page = response.xml.child("ListBucketResult");
  if (!page.child("Contents").empty()) return true;
  // A page may be empty and not the last.
  if (!page.child("IsTruncated").text().as_bool()) return false;
  const Listing listing = list(folder);
  return !listing.files.empty() || !listing.folders.empty();
}

Bucket::Listing Bucket::list(const std::string& folder) const {
  const std::string prefix = address_.prefix + folder + '/';
  Request request{.method = "GET",
                  .action = "list",
                  .key = folder,
                  .query{{"delimiter", "/"}, {"list-type", "2"}, {"prefix", prefix}},
                  .answer = "ListBucketResult"};
  Listing listing;
  for (bool more = true; more;) {
    Response response = send(request);
    const auto refuse = [&](const char* problem) {
      response.status = 501;
      response.problem = problem;
      fail(request, response);
    };
    const auto add = [&](std::vector<std::string>& names, std::string_view key) {
      if (!key.starts_with(prefix)) refuse("the store lists keys that were not asked for");
      key.remove_prefix(prefix.size());
      if (key.ends_with('/')) key.remove_suffix(1);
      if (!key.empty()) names.emplace_back(key);
    };
    const pugi::xml_node page = response.xml.child("ListBucketResult");
    for (const auto& entry : page.children("Contents"))
      add(listing.files, entry.child_value("Key"));
    for (const auto& entry : page.children("CommonPrefixes")) {
      add(listing.folders, entry.child_value("Prefix"));
    }
    more = page.child("IsTruncated").text().as_bool();
    const std::string token = page.child_value("NextContinuationToken");
    if (std::exchange(request.query["continuation-token"], token) == token && more) {
      refuse("the store does not say where its list goes on");
    }
  }
  std::ranges::sort(listing.files);
  std::ranges::sort(listing.folders);
  return listing;
}

std::optional<std::string> Bucket::get(const std::string& key) const {
  Response response = send({.method = "GET", .action = "read", .key = key, .may_be_absent = true});
  if (response.absent()) return std::nullopt;
  return std::move(response.body);
}

void Bucket::put(const std::string& key, const Body& body) const {
  send(
      {.method = "PUT", .action = "write", .key = key, .headers{content_md5(body)}, .body = &body});
}

void Bucket::put(const std::string& key, std::string_view text) const {
  put(key, Body{text.size(), [&](std::uint64_t position, char* into, std::size_t room) {
                  return text.copy(into, room, position);
                }});
}

bool Bucket::copy(const std::string& from, const std::string& to) const {
  const Body nothing;
  const std::string source = fmt::format("/{}/{}{}", address_.bucket, address_.prefix, from);
  return !send({.method = "PUT",
                .action = "move a file to",
                .key = to,
                .headers{"x-amz-copy-source: " + escaped_path(source)},
                .body = &nothing,
                .answer = "CopyObjectResult",
                .may_be_absent = true})
              .absent();
}

void Bucket::remove(const std::string& key) const {
  send({.method = "DELETE", .action = "remove", .key = key, .may_be_absent = true});
}

}  // namespace cleave::archive
