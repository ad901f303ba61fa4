#include "feed/event_writer.h"

#include <algorithm>

namespace cleave::feed {
namespace {

bool is_unchanged(const change::Value& value) {
  return value.kind == change::Value::Kind::unchanged;
}

void append_row_or_null(std::string& out, const TableFormat& table, std::optional<RowValues> row) {
  if (row) {
    table.append_row(out, *row);
  } else {
    out += "null";
  }
}

}  // namespace

void EventWriter::begin(const change::TransactionDetails& transaction) {
  position_ = {transaction.commit};
  time_ = transaction.committed_at;
  xid_ = transaction.xid;
}

void EventWriter::begin_snapshot(Lsn slot_start, change::Time taken_at) {
  position_ = {Lsn{slot_start.value() - 1}};
  change_ = position_.commit;
  time_ = taken_at;
  xid_.reset();
}

void EventWriter::read(const TableFormat& table, RowValues row) {
  table.write_key(key_, row);
  write(table, {.operation = Operation::read, .after = row, .key = key_});
}

void EventWriter::insert(const TableFormat& table, RowValues row) {
  table.write_key(key_, row);
  write(table, {.operation = Operation::create, .after = row, .key = key_});
}

void EventWriter::update(const TableFormat& table, std::optional<RowValues> old, RowValues row) {
  if (!old) {
    table.write_key(key_, row);
    return write(table, {.operation = Operation::update, .after = row, .key = key_});
  }
  completed_.assign(row.begin(), row.end());
  for (std::size_t column = 0; column < std::min(row.size(), old->size()); ++column) {
    const change::Value& earlier = (*old)[column];
    if (is_unchanged(row[column]) && earlier.kind == change::Value::Kind::text) {
      completed_[column] = earlier;
    }
  }
  table.write_key(key_, completed_);
  table.write_key(old_key_, *old);
  if (key_ == old_key_) {
    // It takes two numbers either way, since the key may have come from today's catalog.
    ++position_.index;
    return write(table, {Operation::update, old, completed_, key_});
  }
  // The same placeholders tell a reader of the delete to keep those values for the insert.
  std::vector<change::Value> leaving(old->begin(), old->end());
  for (std::size_t column = 0; column < std::min(leaving.size(), completed_.size()); ++column) {
    if (is_unchanged(completed_[column])) leaving[column] = completed_[column];
  }
  write(table, {Operation::remove, leaving, std::nullopt, old_key_, key_});
  // A reader can fill in a placeholder only if it knows which row this one was.
  if (std::ranges::none_of(completed_, is_unchanged)) old.reset();
  write(table, {Operation::create, old, completed_, key_, old_key_});
}

void EventWriter::remove(const TableFormat& table, RowValues old) {
  table.write_key(key_, old);
  write(table, {.operation = Operation::remove, .before = old, .key = key_});
}

void EventWriter::truncate(const TableFormat& table) { write(table, {Operation::truncate}); }

void EventWriter::write(const TableFormat& table, const Event& event) {
  using std::chrono::floor;
  ++position_.index;
  if (position_ <= last_written_) return;
  const auto time = floor<Milliseconds>(time_);
  const auto now = floor<Milliseconds>(std::chrono::system_clock::now());
  value_ = table.opening();
  value_ += R"({"before":)";
  append_row_or_null(value_, table, event.before);
  value_ += R"(,"after":)";
  append_row_or_null(value_, table, event.after);
  value_ += fmt::format(
      R"(,"source":{{{0},"ts_ms":{1},"snapshot":"{2}","sequence":"[\"{3}\",\"{4}\"]","txId":{5},)"
      R"("lsn":{4},"xmin":null,"node":{6},"commit_lsn":{3},"index":{7}}},"op":"{8}","ts_ms":{9}}})",
      table.source(), time.time_since_epoch().count(), !xid_, position_.commit.value(),
      change_.value(), xid_ ? std::to_string(*xid_) : "null", node_.value(), position_.index,
      static_cast<char>(event.operation), now.time_since_epoch().count());
  value_ += table.closing();
  sink_.write({event.operation, table.topic(), event.key, event.other_key, value_, time, node_,
               position_.commit, position_.index});
  last_written_ = position_;
}

}  // namespace cleave::feed
