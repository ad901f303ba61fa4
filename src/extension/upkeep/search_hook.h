#pragma once

// Two statements leave a database with work that no background worker knows of: ALTER EXTENSION
// cleave UPDATE, for which they have all waited, and CREATE DATABASE from a template that has the
// extension. Once either commits, the launcher searches the database as it does at a start.

namespace cleave::extension {

// Call after the hooks for DDL are installed. An update passes those by, as cleave's own work.
void install_search_hook();

}  // namespace cleave::extension
