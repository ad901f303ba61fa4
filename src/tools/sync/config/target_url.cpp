#include "tools/sync/config/target_url.h"

#include <algorithm>

#include "core/pq/conninfo.h"
#include "tools/program/report.h"

namespace cleave::sync {
namespace {

using Names = std::map<std::string_view, std::string_view>;

// As libpq spells it. Empty when it has no such parameter.
std::string translated(std::string_view name, std::string value, const Property& url) {
  static const Names renamed{
      {"ApplicationName", "application_name"}, {"channelBinding", "channel_binding"},
      {"connectTimeout", "connect_timeout"},   {"gssEncMode", "gssencmode"},
      {"kerberosServerName", "krbsrvname"},    {"targetServerType", "target_session_attrs"}};
  if (name == "ssl") return "";
  if (name == "targetServerType" && value == "master") value = "primary";
  if (const auto found = renamed.find(name); found != renamed.end()) name = found->second;
  // Java reads a plus as a blank.
  for (std::size_t at = 0; (at = value.find_first_of("+=", at)) != std::string::npos;) {
    value.replace(at, 1, value[at] == '+' ? "%20" : "%3D");
  }
  if (pq::parse_conninfo(fmt::format("postgresql://?{}=x", name))) {
    return fmt::format("{}={}&", name, value);
  }
  // What has no value may be the rest of a password with a bare ampersand.
  program::report_warning(url.location
                              .error("the URL's parameter {}has no meaning here",
                                     value.empty() ? "" : fmt::format("\"{}\" ", name))
                              .message());
  return "";
}

std::string as_uri(std::string_view jdbc, const Property& url) {
  const std::string_view place = jdbc.substr(0, jdbc.find('?'));
  std::string uri = fmt::format("postgresql:{}{}?", place.starts_with("//") ? "" : "///", place);
  for (std::string_view rest = jdbc.substr(place.size()); rest.size() > 1;) {
    const std::string_view pair = rest.substr(1, rest.find('&', 1) - 1);
    rest.remove_prefix(pair.size() + 1);
    const std::string_view name = pair.substr(0, pair.find('='));
    const std::string value(pair.substr(std::min(name.size() + 1, pair.size())));
    if (name == "ssl" && value != "false" && jdbc.find("sslmode=") == std::string_view::npos) {
      const bool trusting = jdbc.find("NonValidatingFactory") != std::string_view::npos;
      uri += trusting ? "sslmode=require&" : "sslmode=verify-full&";
    }
    if (!name.empty()) uri += translated(name, value, url);
  }
  uri.pop_back();
  return uri;
}

}  // namespace

pq::Address parse_target_url(const Property& url) {
  constexpr std::string_view kJdbc = "jdbc:postgresql:";
  const std::string uri =
      url.value.starts_with(kJdbc) ? as_uri(url.value.substr(kJdbc.size()), url) : url.value;
  if (uri.starts_with("postgresql://") || uri.starts_with("postgres://")) {
    if (const std::optional<pq::Address> address = pq::parse_conninfo(uri)) return *address;
  }
  throw url.location.error("target.url is malformed")
      .with_hint("Write jdbc:postgresql://HOST:PORT/DATABASE, and the password in target.passwd.");
}

}  // namespace cleave::sync
