#pragma once

#include "tools/sync/brokers.h"

namespace cleave::sync {

// Judges whether the messages of a topic fit the mappings and the columns of the target, so that
// no table or field is passed over and no column is filled with nulls unless the user has said so.
class Fit {
 public:
  Fit(const Context& context, const SourceConfig& source, std::string topic, Brokers& brokers);

  // By "db.table".
  const Mappings& tables() const { return tables_; }
  // Why the pipeline must stop before this message.
  std::optional<Error> objection(const Decoded& decoded, const Record& record,
                                 const Pipeline& pipeline);

 private:
  using Column = std::pair<RelationId, std::size_t>;

  std::optional<Error> judge_table(std::string_view name);
  std::optional<Error> judge_namesake(const Decoded& decoded);
  std::optional<Error> judge_surplus(const Shape& shape, std::string_view field);
  std::optional<Error> judge_absent(const Shape& shape, std::size_t column, const Record& record,
                                    const Pipeline& pipeline, bool sparse);
  std::optional<Error> judge_default(const Shape& shape, std::size_t column);
  bool is_listed(const std::set<std::string>& list, const Shape& shape,
                 std::string_view name) const;
  std::string source_table_of(const Shape& shape) const;
  void search(const Positions& from, const std::function<bool()>& found);

  const Context& context_;
  const SourceConfig& source_;
  std::string topic_;
  Brokers& brokers_;
  Mappings tables_;
  std::set<std::string, std::less<>> other_tables_;
  // The last table that a message of Debezium has named, and that was found to be right.
  std::pair<std::string, std::string> named_;
  std::map<RelationId, std::set<std::string, std::less<>>> ignored_;
  // Those for which a missing field has been found to mean NULL.
  std::set<Column> nullable_;
  // Up to which timestamp a message may lack the column.
  std::map<Column, std::int64_t> excused_;
};

}  // namespace cleave::sync
