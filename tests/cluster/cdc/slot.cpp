#include "cluster/cdc/slot.h"

#include <fmt/core.h>

#include <map>

namespace cleave::test::cdc {
namespace {

std::string from_hex(const std::string& hex) {
  std::string bytes;
  for (std::size_t at = 0; at < hex.size(); at += 2) {
    bytes += static_cast<char>(std::stoi(hex.substr(at, 2), nullptr, 16));
  }
  return bytes;
}

Messages without_ids(const Messages& messages) {
  constexpr std::size_t kOid = 4;
  constexpr std::size_t kTruncateHeader = 6;
  std::map<std::string, std::string> described;
  Messages changes;
  for (const std::string& message : messages) {
    const char kind = message.front();
    if (kind == 'R') {
      described[message.substr(1, kOid)] = message.substr(1 + kOid);
    } else if (kind == 'I' || kind == 'U' || kind == 'D') {
      changes.push_back(kind + described.at(message.substr(1, kOid)) + message.substr(1 + kOid));
    } else if (kind == 'T') {
      changes.push_back(message.substr(0, kTruncateHeader));
      for (std::size_t at = kTruncateHeader; at < message.size(); at += kOid) {
        changes.back() += described.at(message.substr(at, kOid));
      }
    }
  }
  return changes;
}

}  // namespace

Plugin pgoutput(const Sql& options) {
  return {"pgoutput", sql("'publication_names', 'feed', {}", options)};
}

Plugin wal2json(const Sql& options) { return {"wal2json", options}; }

std::string create_slot(Session& session, const Plugin& plugin) {
  static int made = 0;
  return session.value<std::string>(
      sql("SELECT slot_name FROM pg_create_logical_replication_slot({}, {})",
          Text{fmt::format("reader_{}", ++made)}, Text{plugin.name}));
}

Messages peek(Session& session, const std::string& slot, const Plugin& plugin) {
  Messages messages = session.values<std::string>(
      sql("SELECT encode(data, 'hex') FROM pg_logical_slot_peek_binary_changes({}, NULL, NULL, {})",
          Text{slot}, plugin.options));
  for (std::string& message : messages) message = from_hex(message);
  return messages;
}

Messages changes_in(Session& session, const std::string& slot, const Plugin& plugin) {
  Messages messages = peek(session, slot, plugin);
  if (plugin.name == "pgoutput") return without_ids(messages);
  std::erase(messages, R"({"change":[]})");
  return messages;
}

}  // namespace cleave::test::cdc
