#pragma once

// Carries one DDL statement to the workers, in the statement's own transaction. The server reports
// which objects it changes; afterwards their copies are compared with them and brought up to date.
// Only what a comparison cannot tell is taken from the statement: renames, and the values of rows.

#include "extension/catalog/stub_scopes.h"
#include "extension/ddl/carry/columns.h"

namespace cleave::extension {

class Migration {
 public:
  explicit Migration(const Node* statement);
  Migration(const Migration&) = delete;
  Migration& operator=(const Migration&) = delete;
  ~Migration();

  // That of the innermost running statement. Null outside DDL, and without workers.
  static Migration* current();

  // These run no query, so they are safe in the middle of the statement.
  void changes(Object object) { changed_.insert(object); }
  void drops(Object object, int column);

  // Before ALTER TABLE runs, with its table locked.
  void alters(const AlterTableStmt* command, Oid table, const char* text);
  // The query that validates a foreign key must find the new columns on the workers.
  void before_query(const char* text);

  // Sends what the statement has done so far.
  void send();

 private:
  struct Known {
    ObjectName name;
    std::vector<Copy> copies;
  };

  void learn_names();
  void note_grants();
  std::set<Object> changed_originals();
  void send_renames(const std::set<Object>& originals) const;
  void update(Object original, Replica::Scope scope) const;
  void send_drops();

  void require_validated_keys() const;

  const Node* statement_;
  Migration* outer_;
  // What workers have, under the names from before the statement.
  std::map<Object, Known> known_;
  std::set<Object> changed_;
  std::set<Object> regranted_;
  std::vector<Object> dropped_;
  // The keys of facets that the statement dropped, and may have made again.
  std::map<Object, std::set<std::string>> dropped_facets_;
  ColumnChanges columns_;
  std::set<Oid> altered_;
  bool drops_publishable_ = false;
  std::optional<StubsLookEmpty> empty_stubs_;
};

// Gives the indexes of the table's stubs, and of its shards on workers, the same names.
void align_index_names(Oid table);

// The key of a facet, as in: index "Orders_by_day"
std::string facet_key(std::string_view kind, const char* name);

}  // namespace cleave::extension
