#pragma once

// The hooks by which publications treat a distributed table as the plain table that it was.

namespace cleave::extension {

// pg_get_publication_tables() lists the table in place of its shards.
void install_publication_listing();
// CREATE and ALTER PUBLICATION take a row filter or a column list for it.
void install_publication_commands();
// An UPDATE or DELETE that its publications could not describe is refused.
void install_replica_identity_check();

inline void install_publication_hooks() {
  install_publication_listing();
  install_publication_commands();
  install_replica_identity_check();
}

}  // namespace cleave::extension
