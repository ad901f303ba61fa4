#pragma once

// Each of these throws the request's refusal, with the cause and the way out.

#include "extension/reshard/record/plan.h"
#include "extension/reshard/record/request.h"

namespace cleave::extension {

void require_owner(const Request& request, Oid table);
// That no job is working on the table.
void require_idle(const Request& request, Oid table);
// That the server can run a job: its settings, a free slot and a free WAL sender.
void require_ready_server(const Request& request);
// That the plan's workers answer, can hold its tables, and can run their part of a job.
void require_ready_workers(const Request& request, const Plan& plan, bool in_one_transaction);
// That the table and its partitions can be distributed by the column; without one, that its shards
// can be replaced.
void require_suitable(const Request& request, Oid table, const std::optional<std::string>& column);
// That one transaction can hold the locks that the swap needs.
void require_lock_room(const Request& request, const Plan& plan, bool in_one_transaction);

// For a job that is under way: throws if DDL has since made a table unsuitable.
void require_still_suitable(const Plan& plan);

}  // namespace cleave::extension
