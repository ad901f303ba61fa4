#pragma once

// A slot's first snapshot, made to outlast connections and restarts. The slot then holds VACUUM
// back on its server, as one with hot_standby_feedback does.

#include <string>

namespace cleave::extension {

// Throws if the server is set to disregard old snapshots.
void require_lasting_snapshots();

// Call in the transaction that has made the slot and uses its snapshot. Returns that, as text.
std::string keep_snapshot(const std::string& slot);
// Returns the name by which others can import it until this transaction ends.
std::string export_kept_snapshot(const std::string& slot, const std::string& snapshot);
void release_kept_snapshot(const std::string& slot);

}  // namespace cleave::extension
