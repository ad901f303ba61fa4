#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/base/clock.h"

namespace cleave::archive {

struct BucketAddress {
  // Without a slash at the end. The bucket is its host or its path.
  std::string url;
  std::string bucket;
  // Empty, or ends with a slash.
  std::string prefix;
  std::string region;
  std::string key_id;
  std::string secret;
  std::string token{};
  std::string ca_bundle{};
};

bool is_bucket_url(std::string_view out);
// From s3://BUCKET/PREFIX and the AWS_* variables, which are the only source of credentials.
BucketAddress bucket_address(const std::string& out, std::optional<std::string> endpoint);

// The objects below a prefix of an S3 bucket, for any number of threads. A request that fails is
// repeated for a few seconds, and then throws kStoreAway; a refusal is feed::kUndeliverable.
class Bucket {
 public:
  // What is uploaded, which need not be in memory.
  struct Body {
    std::uint64_t size = 0;
    // Copies some bytes from a position below the size, and returns how many.
    std::function<std::size_t(std::uint64_t position, char* into, std::size_t room)> read;
  };

  struct Listing {
    // Sorted, and without the folder's path.
    std::vector<std::string> files;
    std::vector<std::string> folders;
  };

  explicit Bucket(BucketAddress address);

  std::string address(const std::string& key) const;

  bool has(const std::string& key) const;
  bool has_any_below(const std::string& folder) const;
  Listing list(const std::string& folder) const;
  std::optional<std::string> get(const std::string& key) const;
  void put(const std::string& key, const Body& body) const;
  void put(const std::string& key, std::string_view text) const;
  // False when there is nothing to copy.
  bool copy(const std::string& from, const std::string& to) const;
  void remove(const std::string& key) const;

 private:
  struct Request;
  struct Response;
  struct Close {
    void operator()(void* handle) const;
  };
  using Handle = std::unique_ptr<void, Close>;

  Response send(const Request& request) const;
  Response send_once(const Request& request) const;
  [[noreturn]] void fail(const Request& request, const Response& response) const;

  BucketAddress address_;
  mutable std::mutex mutex_;
  // Each keeps its connection open.
  mutable std::vector<Handle> idle_;
};

}  // namespace cleave::archive
