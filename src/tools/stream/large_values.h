#pragma once

#include <optional>
#include <set>

#include "tools/stream/table_formats.h"

namespace cleave::stream {

// The WAL lacks a large value that an update left alone. Where the update gives the row a new key,
// or takes it into a row filter, no reader has that value under the key, so this asks the table.
class LargeValues {
 public:
  LargeValues(Session& node, Session& coordinator) : node_(node), coordinator_(coordinator) {}

  void begin(std::uint32_t xid);

  // Both complete the row, until the next call, or leave it as it is and return false.

  // Only from the very row that the transaction wrote, and only if nothing is in the way.
  bool fill_if_untouched(const PublishedTable& table, std::vector<change::Value>& row);
  // From whatever row has the key now. If that was written later, so were events that say so.
  bool fill(const PublishedTable& table, std::vector<change::Value>& row);

 private:
  void wait_until_visible();
  bool look_up(Session& session, const PublishedTable& table, const Sql& condition,
               std::vector<change::Value>& row);

  Session& node_;
  Session& coordinator_;
  std::uint32_t xid_ = 0;
  bool visible_ = false;
  // The rest hold for one transaction.
  std::set<std::string> out_of_reach_;
  std::map<std::string, Rows> key_operators_;
  Rows found_;
};

}  // namespace cleave::stream
