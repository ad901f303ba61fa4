#include "extension/capture/slot.h"

#include <fmt/core.h>

#include <map>

#include "support/requirements.h"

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
  constexpr std::size_t kXid = 4;
  constexpr std::size_t kLsn = 8;
  constexpr std::size_t kTruncateHeader = 6;
  std::map<std::string, std::string> described;
  Messages changes;
  bool in_stream = false;
  for (std::string message : messages) {
    const char kind = message.front();
    if (kind == 'S' || kind == 'E') in_stream = kind == 'S';
    if (in_stream) message.erase(1, kXid);
    if (kind == 'M') {
      changes.push_back(message.erase(2, kLsn));
    } else if (kind == 'R') {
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

Messages read(Session& session, const Sql& function, const std::string& slot,
              const Plugin& plugin) {
  Messages messages =
      session.values<std::string>(sql("SELECT encode(data, 'hex') FROM {}({}, NULL, NULL, {})",
                                      function, Text{slot}, plugin.options));
  for (std::string& message : messages) message = from_hex(message);
  return messages;
}

Messages changes_among(Messages messages, const Plugin& plugin) {
  if (plugin.name == "pgoutput") return without_ids(messages);
  std::erase(messages, R"({"change":[]})");
  return messages;
}

}  // namespace

Plugin pgoutput(const Sql& options) {
  return {"pgoutput", sql("'publication_names', 'feed', {}", options)};
}

Plugin wal2json(const Sql& options) { return {"wal2json", options}; }

std::string create_slot(Session& session, const Plugin& plugin) {
  static int made = 0;
  if (plugin.name == "wal2json") require_wal2json(session);
  return session.value<std::string>(
      sql("SELECT slot_name FROM pg_create_logical_replication_slot({}, {})",
          Text{fmt::format("reader_{}", ++made)}, Text{plugin.name}));
}

Messages peek(Session& session, const std::string& slot, const Plugin& plugin) {
  return read(session, sql("pg_logical_slot_peek_binary_changes"), slot, plugin);
}

Messages changes_in(Session& session, const std::string& slot, const Plugin& plugin) {
  return changes_among(peek(session, slot, plugin), plugin);
}

Messages take(Session& session, const std::string& slot, const Plugin& plugin) {
  return read(session, sql("pg_logical_slot_get_binary_changes"), slot, plugin);
}

Messages take_changes(Session& session, const std::string& slot, const Plugin& plugin) {
  return changes_among(take(session, slot, plugin), plugin);
}

}  // namespace cleave::test::cdc
