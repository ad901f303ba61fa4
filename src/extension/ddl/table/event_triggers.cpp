// The server has no hook for event triggers, but has one for each function that it calls.

#include "extension/ddl/table/event_triggers.h"

#include "extension/catalog/lookup.h"
#include "extension/catalog/statement_source.h"
#include "extension/ddl/table/dropped_objects.h"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "commands/event_trigger.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace cleave::extension {
namespace {

// The server collects what a statement did in the top one of a stack of states, and pops that when
// its own part ends. A state that is pushed in time is popped in its place. A second one takes what
// cleave then does to shards.
constexpr int kCovers = 2;

struct Firing {
  enum class Stage : std::uint8_t { statement, rewrite_of_table, end };

  Node* statement;
  Stage stage = Stage::statement;
  bool held_back = false;
  Oid altered = InvalidOid;
  std::set<Oid> rewritten{};
};

// Null within a trigger, whose own statements are not this one.
Firing* firing = nullptr;

class FiringFor {
 public:
  explicit FiringFor(Firing* now) : outer_(std::exchange(firing, now)) {}
  FiringFor(const FiringFor&) = delete;
  FiringFor& operator=(const FiringFor&) = delete;
  ~FiringFor() { firing = outer_; }

 private:
  Firing* outer_;
};

// A state on the server's stack, unless there are no triggers to need one.
class TriggerState {
 public:
  explicit TriggerState(const bool& is_pushed) : is_pushed_(&is_pushed) {}
  TriggerState(const TriggerState&) = delete;
  TriggerState& operator=(const TriggerState&) = delete;
  ~TriggerState() {
    if (*is_pushed_) EventTriggerEndCompleteQuery();
  }

 private:
  const bool* is_pushed_;
};

void cover_state(Firing& own) {
  for (int cover = 0; cover < kCovers; ++cover) {
    own.held_back = pg_call(EventTriggerBeginCompleteQuery);
  }
}

void uncover_state(Firing& own) {
  if (!std::exchange(own.held_back, false)) return;
  for (int cover = 0; cover < kCovers; ++cover) EventTriggerEndCompleteQuery();
}

void fire_for_rewrite_of(Oid table, Firing& own) {
  if (!own.rewritten.insert(table).second) return;
  const int reason = pg_call([] {
    LOCAL_FCINFO(call, 0);
    InitFunctionCallInfoData(*call, nullptr, 0, InvalidOid, nullptr, nullptr);
    return DatumGetInt32(pg_event_trigger_table_rewrite_reason(call));
  });
  Firing of_table{own.statement, Firing::Stage::rewrite_of_table};
  const FiringFor scope(&of_table);
  const bool is_pushed = pg_call(EventTriggerBeginCompleteQuery);
  const TriggerState state(is_pushed);
  pg_call(EventTriggerTableRewrite, own.statement, table, reason);
}

Oid rewritten_relation() {
  LOCAL_FCINFO(call, 0);
  InitFunctionCallInfoData(*call, nullptr, 0, InvalidOid, nullptr, nullptr);
  return DatumGetObjectId(pg_event_trigger_table_rewrite_oid(call));
}

bool is_written_in_c(Oid function) {
  HeapTuple row = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));
  return reinterpret_cast<Form_pg_proc>(GETSTRUCT(row))->prolang == ClanguageId;
}

struct Trigger {
  PGFunction function;
  FunctionCallInfo call;

  void fire() const {
    const FiringFor inside(nullptr);
    pg_call(function, call);
  }
};

void on_trigger(const Trigger& trigger) {
  const auto* data = reinterpret_cast<EventTriggerData*>(trigger.call->context);
  if (firing == nullptr || !CALLED_AS_EVENT_TRIGGER(trigger.call) || is_cleaves_own_work() ||
      data->tag != CreateCommandTag(firing->statement)) {
    return trigger.fire();
  }
  Firing& own = *firing;
  const std::string_view event = data->event;
  if (event == "ddl_command_start" || own.stage == Firing::Stage::rewrite_of_table) {
    return trigger.fire();
  }
  if (event == "table_rewrite") {
    const std::optional<Shard> shard = find_shard(pg_call(rewritten_relation));
    return shard ? fire_for_rewrite_of(shard->table, own) : trigger.fire();
  }
  // An extension's trigger may rely on its utility hook being under way, as pgaudit's does.
  const bool stays_in_place = pg_call(is_written_in_c, trigger.call->flinfo->fn_oid);
  if (own.stage == Firing::Stage::end) {
    if (!stays_in_place) trigger.fire();
    return;
  }
  const bool holds_back = own.held_back || !stays_in_place;
  uncover_state(own);
  if (stays_in_place) trigger.fire();
  if (holds_back) cover_state(own);
}

// The function that the server is just about to call.
PGFunction intercepted = nullptr;

Datum intercept(FunctionCallInfo call) {
  pg_entry([&] { on_trigger({intercepted, call}); });
  return 0;
}

void collect_alteration(Node* statement, Oid relation) {
  EventTriggerAlterTableStart(statement);
  EventTriggerAlterTableRelid(relation);
  const List* actions = castNode(AlterTableStmt, statement)->cmds;
  for (int at = 0; at < list_length(actions); ++at) {
    EventTriggerCollectAlterTableSubcmd(static_cast<Node*>(list_nth(actions, at)),
                                        InvalidObjectAddress);
  }
  EventTriggerAlterTableEnd();
}

}  // namespace

void with_event_triggers(const Statement& statement, const std::function<void()>& work) {
  if (statement.context == PROCESS_UTILITY_SUBCOMMAND || !pg_call(trackDroppedObjectsNeeded)) {
    return work();
  }
  // The server scribbles on the tree, and a statement that commits frees the transaction's memory.
  const Arena arena;
  Firing own{[&] {
    const AllocateIn in_arena(arena);
    return static_cast<Node*>(pg_call(copyObjectImpl, statement.planned->utilityStmt));
  }()};
  const FiringFor scope(&own);
  const HiddenShardDrops hidden(own.statement);
  const TriggerState collected(own.held_back);
  {
    const TriggerState cover(own.held_back);
    work();
  }
  if (!own.held_back) return;
  own.stage = Firing::Stage::end;
  pg_call([&] {
    if (own.altered != InvalidOid) collect_alteration(own.statement, own.altered);
    EventTriggerSQLDrop(own.statement);
    EventTriggerDDLCommandEnd(own.statement);
  });
}

void report_as_altered(Oid relation) {
  if (firing != nullptr && IsA(firing->statement, AlterTableStmt)) firing->altered = relation;
}

bool is_watched_trigger(Oid function) {
  return firing != nullptr && get_func_rettype(function) == EVENT_TRIGGEROID;
}

// The server looks a trigger's function up anew for each call.
void intercept_watched_trigger(FmgrInfo* function) {
  if (is_watched_trigger(function->fn_oid))
    intercepted = std::exchange(function->fn_addr, intercept);
}

}  // namespace cleave::extension
