#pragma once

// A worker follows one server as the coordinator of each cluster, and turns all others away when
// they connect. It keeps whom it follows with the server's notes, so this holds in every database.
//
// It admits:
// - the same run, which is the server that last reported;
// - the same seat, if that has been started again and lacks none of the WAL that it reported;
// - the pass of an upgrade, which names the run that last reported;
// - the pass of a restore point, if this server was recovered to that point too;
// - a standby of the seat, which only reads.
//
// Until a first report, any server is admitted that does not know itself to be a copy.

#include "core/base/sql.h"

namespace cleave::extension {

// Call while the library is preloaded.
void define_claim_setting();

// For a worker, in any of its databases. A pass counts only after a recovery that ends before it
// is withdrawn.
Sql statement_to_offer_pass(const std::string& cluster, const std::string& pass);
Sql statement_to_withdraw_pass(const std::string& pass);
Sql statement_to_forget_coordinator(const std::string& cluster);

}  // namespace cleave::extension
