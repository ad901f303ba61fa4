#pragma once

// What cleave keeps for the whole server. An extension's tables belong to one database, so these
// are rows of pg_shseclabel that label no object: transactional, logged, readable from any database
// or none, and in no dump. Only their bytes are kept, whatever the database's encoding.

#include "extension/pg/guard.h"

namespace cleave::extension {

struct ServerNote {
  std::string key;
  std::vector<std::string> fields;

  bool operator==(const ServerNote&) const = default;
};

// Those whose keys start so, in the order of their keys. Sees all that is committed.
std::vector<ServerNote> read_notes(std::string_view prefix);

void add_note(const ServerNote& note);
// The note is on disk and visible when this returns, and stays even if the transaction aborts.
void add_note_at_once(const ServerNote& note);
// Does nothing if there is none.
void delete_note(const std::string& key);

}  // namespace cleave::extension
