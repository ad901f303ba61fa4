#include "tools/feed/event_writer.h"

#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>

namespace cleave::feed {
namespace {

bool is_unchanged(const change::Value& value) {
  return value.kind == change::Value::Kind::unchanged;
}

void append_digits(std::string& out, std::uint64_t number) {
  const fmt::format_int digits(number);
  out.append(digits.data(), digits.size());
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
  describe_transaction(transaction.committed_at, transaction.xid);
}

void EventWriter::begin_snapshot(Lsn slot_start, change::Time taken_at) {
  position_ = {Lsn{slot_start.value() - 1}};
  change_ = position_.commit;
  describe_transaction(taken_at, std::nullopt);
}

void EventWriter::describe_transaction(change::Time time, std::optional<std::uint32_t> xid) {
  time_ = std::chrono::floor<Milliseconds>(time);
  for (std::string& part : transaction_) part.clear();
  fmt::format_to(
      std::back_inserter(transaction_[0]),
      FMT_COMPILE(R"(,"ts_ms":{},"ts_us":{},"ts_ns":{}000,"snapshot":"{}","sequence":"[\"{}\",\")"),
      time_.time_since_epoch().count(), time.time_since_epoch().count(),
      time.time_since_epoch().count(), !xid, position_.commit.value());
  transaction_[1] += R"(\"]","txId":)";
  xid ? append_digits(transaction_[1], *xid) : void(transaction_[1] += "null");
  transaction_[1] += R"(,"lsn":)";
  fmt::format_to(
      std::back_inserter(transaction_[2]),
      FMT_COMPILE(
          R"(,"xmin":null,"origin":null,"origin_lsn":null,"node":{},"commit_lsn":{},"index":)"),
      node_.value(), position_.commit.value());
}

void EventWriter::read(const TableFormat& table, RowValues row) {
  table.write_key(key_, row);
  write(table, {.operation = Operation::read, .after = row, .key = key_});
}

void EventWriter::insert(const TableFormat& table, RowValues row) {
  table.write_key(key_, row);
  write(table, {.operation = Operation::create, .after = row, .key = key_});
}

void EventWriter::update_in_place(const TableFormat& table, RowValues row) {
  table.write_key(key_, row);
  write(table, {.operation = Operation::update, .after = row, .key = key_});
}

void EventWriter::update(const TableFormat& table, RowValues old, RowValues row) {
  table.write_key(key_, row);
  table.write_key(old_key_, old);
  if (key_ == old_key_) {
    // It takes two numbers either way, since the key may have come from today's catalog.
    ++position_.index;
    return write(table, {Operation::update, old, row, key_});
  }
  // The same placeholders tell a reader of the delete to keep those values for the insert.
  std::vector<change::Value> leaving(old.begin(), old.end());
  for (std::size_t column = 0; column < std::min(leaving.size(), row.size()); ++column) {
    if (is_unchanged(row[column])) leaving[column] = row[column];
  }
  write(table, {Operation::remove, leaving, std::nullopt, old_key_, key_});
  // A reader can fill in a placeholder only if it knows which row this one was.
  const bool whole = std::ranges::none_of(row, is_unchanged);
  write(table, {Operation::create, whole ? std::nullopt : std::optional{old}, row, key_, old_key_});
}

void EventWriter::remove(const TableFormat& table, RowValues old) {
  table.write_key(key_, old);
  write(table, {.operation = Operation::remove, .before = old, .key = key_});
}

void EventWriter::truncate(const TableFormat& table) {
  write(table, {.operation = Operation::truncate, .key = table.truncate_key()});
}

void EventWriter::write(const TableFormat& table, const Event& event) {
  ++position_.index;
  if (position_ <= last_written_) return;
  const fmt::format_int now(
      std::chrono::nanoseconds{std::chrono::system_clock::now().time_since_epoch()}.count());
  value_.clear();
  table.append_opening(value_, event.before, event.after);
  value_ += R"({"before":)";
  append_row_or_null(value_, table, event.before);
  value_ += R"(,"after":)";
  append_row_or_null(value_, table, event.after);
  const fmt::format_int change(change_.value());
  table.append_source(value_ += R"(,"source":{)", event.before, event.after);
  value_.append(transaction_[0]).append(change.data(), change.size());
  value_.append(transaction_[1]).append(change.data(), change.size());
  value_ += transaction_[2];
  append_digits(value_, position_.index);
  value_ += R"(},"transaction":null,"op":")";
  value_ += static_cast<char>(event.operation);
  value_.append(R"(","ts_ms":)").append(now.data(), now.size() - 6);
  value_.append(R"(,"ts_us":)").append(now.data(), now.size() - 3);
  value_.append(R"(,"ts_ns":)").append(now.data(), now.size());
  value_ += '}';
  value_ += table.closing();
  sink_.write({event.operation, table.topic(), event.key, event.other_key, value_, time_, node_,
               position_.commit, position_.index, table.owner()});
  last_written_ = position_;
}

}  // namespace cleave::feed
