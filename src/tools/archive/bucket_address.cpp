#include <curl/curl.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "core/base/error.h"
#include "tools/archive/bucket.h"

namespace cleave::archive {
namespace {

constexpr std::string_view kScheme = "s3://";

bool is_control(unsigned char byte) { return byte < ' ' || byte == 0x7f; }

bool is_name(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](unsigned char byte) {
    return (byte < 0x80 && std::isalnum(byte) != 0) || byte == '-' || byte == '.' || byte == '_';
  });
}

// The first that is set and not empty.
std::optional<std::string> variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    if (value == nullptr || *value == '\0') continue;
    if (std::ranges::none_of(std::string_view(value), is_control)) return value;
    throw Error(sqlstate::kInvalidParameter, "{} has a line break or another control character",
                name);
  }
  return std::nullopt;
}

// Errors do not show the text, which may have a password in it.
std::string endpoint_url(std::string text) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> url(curl_url(), curl_url_cleanup);
  const auto part = [&](CURLUPart which) {
    char* value = nullptr;
    curl_url_get(url.get(), which, &value, 0);
    std::string copy = value == nullptr ? "" : value;
    curl_free(value);
    return copy;
  };
  if (curl_url_set(url.get(), CURLUPART_URL, text.c_str(), CURLU_DISALLOW_USER) != CURLUE_OK ||
      (part(CURLUPART_SCHEME) != "http" && part(CURLUPART_SCHEME) != "https") ||
      !part(CURLUPART_QUERY).empty() || !part(CURLUPART_FRAGMENT).empty()) {
    throw Error(sqlstate::kInvalidParameter, "the S3 endpoint is not a plain http or https URL")
        .with_hint("Give --s3-endpoint or AWS_ENDPOINT_URL as https://HOST:PORT, without a user.");
  }
  while (text.ends_with('/')) text.pop_back();
  return text;
}

std::string aws_url(const std::string& bucket, const std::string& region) {
  const std::string host =
      fmt::format("s3.{}.amazonaws.com{}", region, region.starts_with("cn-") ? ".cn" : "");
  // The certificate covers one more label, and no more.
  const bool fits_host = std::ranges::none_of(
      bucket, [](char byte) { return byte == '.' || byte == '_' || (byte >= 'A' && byte <= 'Z'); });
  return fits_host ? fmt::format("https://{}.{}", bucket, host)
                   : fmt::format("https://{}/{}", host, bucket);
}

}  // namespace

// Hadoop's s3a:// and s3n:// too, which must not become local folders.
bool is_bucket_url(std::string_view out) {
  const std::size_t end = out.find("://");
  return end != std::string_view::npos && is_name(out.substr(0, end)) && !out.starts_with('.');
}

BucketAddress bucket_address(const std::string& out, std::optional<std::string> endpoint) {
  if (!out.starts_with(kScheme)) {
    throw Error(sqlstate::kInvalidParameter, "--out cannot write to {}",
                out.substr(0, out.find("://") + 3))
        .with_hint("Give a folder, or s3://BUCKET/PREFIX for any store that speaks S3.");
  }
  BucketAddress address;
  const std::size_t slash = std::min(out.find('/', kScheme.size()), out.size());
  address.bucket = out.substr(kScheme.size(), slash - kScheme.size());
  if (!is_name(address.bucket) || address.bucket.starts_with('.')) {
    throw Error(sqlstate::kInvalidParameter, "--out does not name a bucket")
        .with_hint("Give s3://BUCKET/PREFIX, and the credentials in the AWS_* variables.");
  }
  for (const auto& part : std::filesystem::path(out.substr(slash)).relative_path()) {
    if (part == "." || part == ".." || std::ranges::any_of(part.native(), is_control)) {
      throw Error(sqlstate::kInvalidParameter,
                  R"(the prefix of --out has ".", ".." or a control character)");
    }
    if (!part.empty()) address.prefix += part.native() + '/';
  }

  address.region = variable({"AWS_REGION", "AWS_DEFAULT_REGION"}).value_or("us-east-1");
  if (!is_name(address.region)) {
    throw Error(sqlstate::kInvalidParameter, "there is no region \"{}\"", address.region)
        .with_hint("Set AWS_REGION to a name such as eu-central-1.");
  }
  if (!endpoint) endpoint = variable({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"});
  address.url = endpoint ? fmt::format("{}/{}", endpoint_url(*endpoint), address.bucket)
                         : aws_url(address.bucket, address.region);

  address.key_id = variable({"AWS_ACCESS_KEY_ID"}).value_or("");
  address.secret = variable({"AWS_SECRET_ACCESS_KEY"}).value_or("");
  if (address.key_id.empty() || address.secret.empty()) {
    throw Error(sqlstate::kInvalidParameter, "there are no credentials for bucket \"{}\"",
                address.bucket)
        .with_hint("Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.");
  }
  address.token = variable({"AWS_SESSION_TOKEN"}).value_or("");
  address.ca_bundle = variable({"AWS_CA_BUNDLE"}).value_or("");
  return address;
}

}  // namespace cleave::archive
