// Runs a RemoteQuery. A SELECT stops after each batch, and may outlive the savepoint that it began
// in. A write runs to its end, and what it returns beyond one batch waits in a spool.

#include "extension/cluster/serve/operations.h"
#include "extension/cluster/serve/plans.h"
#include "extension/cluster/serve/standby_reads.h"
#include "extension/pg/transaction.h"
#include "extension/pg/tuple/codec.h"
#include "extension/pg/version.h"

extern "C" {
#include "access/xact.h"
#include "catalog/namespace.h"
#include "executor/executor.h"
#include "parser/parse_type.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"
#include "utils/tuplestore.h"
}

namespace cleave::extension {
namespace {

// The first batch is small for the sake of LIMIT, and because many scans are started ahead.
constexpr std::size_t kFirstBatchRows = 100;
constexpr std::size_t kBatchBytes = std::size_t{256} << 10U;

class OwnResources {
 public:
  explicit OwnResources(ResourceOwner owner)
      : previous_(std::exchange(CurrentResourceOwner, owner)) {}
  OwnResources(const OwnResources&) = delete;
  OwnResources& operator=(const OwnResources&) = delete;
  ~OwnResources() { CurrentResourceOwner = previous_; }

 private:
  ResourceOwner previous_;
};

void release_resources(ResourceOwner owner, bool clean) {
  pg_call([&] {
    for (const auto phase :
         {RESOURCE_RELEASE_BEFORE_LOCKS, RESOURCE_RELEASE_LOCKS, RESOURCE_RELEASE_AFTER_LOCKS}) {
      // As at a subtransaction's commit, the parent gets the locks.
      ResourceOwnerRelease(owner, phase, clean || phase == RESOURCE_RELEASE_LOCKS, false);
    }
    ResourceOwnerDelete(owner);
  });
}

class Cursor {
 public:
  void start(Exchange& exchange, std::string_view text, const std::vector<Oid>& types) {
    owner_ = pg_call(ResourceOwnerCreate, TopTransactionResourceOwner, "cleave cursor");
    const OwnResources resources(owner_);
    const AllocateIn in_arena(arena_);
    served_ = served_plan(text, types, exchange);
    for (const RangeTblEntry* table : nodes_of<RangeTblEntry>(served_->plan->rtable)) {
      if (table->rtekind != RTE_RELATION) continue;
      require_as_standby_knows_it(exchange, table->relid, NewColumns::ignored);
    }
    const ActAs caller = act_for(exchange);
    ParamListInfo parameters = read_parameters(exchange, types);
    Snapshot snapshot = exchange.snapshot();
    const bool writes = served_->plan->commandType != CMD_SELECT || served_->plan->hasModifyingCTE;
    const CommandId writes_as = exchange.writes_as();
    pg_call([&] {
      query_ = CreateQueryDesc(served_->plan, pstrdup(text.data()), snapshot, InvalidSnapshot,
                               &receiver_.functions, parameters, nullptr, 0);
      PushActiveSnapshot(snapshot);
      ExecutorStart(query_, writes ? 0 : EXEC_FLAG_SKIP_TRIGGERS);
      query_->estate->es_output_cid = writes_as;
      PopActiveSnapshot();
    });
    spools_ = writes && !runs_whole_;
    runs_whole_ |= writes;
    codec_.emplace(query_->tupDesc);
    values_.emplace(query_->tupDesc->natts);
  }

  void run_whole() { runs_whole_ = true; }
  void end_with_savepoint() { ends_with_savepoint_ = true; }

  // For when the current subtransaction aborts. Returns whether the cursor must go with it.
  bool note_abort() {
    if (ends_with_savepoint_ && began_within_savepoint()) running_ = true;
    return running_;
  }

  // Returns whether there may be more.
  bool write_batch(Exchange& exchange, std::size_t most_rows) {
    running_ = true;
    const OwnResources resources(owner_);
    const ActAs caller = act_for(exchange);
    std::string rows;
    out_ = &rows;
    rows_left_ = most_rows;
    stopped_ = false;
    pg_call([&] {
      PushActiveSnapshot(query_->snapshot);
      if (spool_ != nullptr) {
        drain_spool();
      } else {
        run_forward(query_, /*once=*/runs_whole_);
        if (runs_whole_) stopped_ = spool_ != nullptr;
        if (!stopped_ || runs_whole_) ExecutorFinish(query_);
      }
      PopActiveSnapshot();
    });
    remote::put(exchange.out, stopped_);
    remote::put(exchange.out, query_->estate->es_processed);
    exchange.out += rows;
    running_ = false;
    return stopped_;
  }

  void close() {
    if (!running_) {
      const OwnResources resources(owner_);
      pg_call([&] {
        if (spool_ != nullptr) tuplestore_end(spool_);
        if (!query_->estate->es_finished) ExecutorFinish(query_);
        ExecutorEnd(query_);
        FreeQueryDesc(query_);
      });
    }
    if (owner_ == nullptr) return;
    // So that a rollback to its savepoint releases its locks.
    if (began_within_savepoint()) {
      pg_call(ResourceOwnerNewParent, owner_, CurTransactionResourceOwner);
    }
    release_resources(owner_, !running_);
  }

 private:
  struct Receiver {
    DestReceiver functions;
    Cursor* cursor;
  };

  bool began_within_savepoint() const { return began_in_ >= GetCurrentSubTransactionId(); }

  ActAs act_for(const Exchange& exchange) const {
    return served_->calls_users_code ? exchange.act_as_caller()
                                     : ActAs(exchange.role(), namespace_search_path);
  }

  static ParamListInfo read_parameters(Exchange& exchange, const std::vector<Oid>& types) {
    RowValues values(static_cast<int>(types.size()));
    RowCodec(types).read(change::Tuple::read(exchange.in), values);
    ParamListInfo parameters = pg_call(makeParamList, values.size());
    for (int at = 0; at < values.size(); ++at) {
      parameters->params[at] = {values.get(at).value_or(0), !values.get(at), PARAM_FLAG_CONST,
                                types[at]};
    }
    return parameters;
  }

  static bool receive(TupleTableSlot* slot, DestReceiver* receiver) {
    Cursor& cursor = *reinterpret_cast<Receiver*>(receiver)->cursor;
    if (cursor.stopped_) {
      cursor.spool(slot);
    } else {
      cursor.add_to_batch(slot);
    }
    return !cursor.stopped_ || cursor.runs_whole_;
  }

  // These three call the server directly.
  void spool(TupleTableSlot* slot) {
    if (spool_ == nullptr) {
      MemoryContext previous = MemoryContextSwitchTo(query_->estate->es_query_cxt);
      spool_ = tuplestore_begin_heap(false, false, work_mem);
      spooled_ = ExecInitExtraTupleSlot(query_->estate, query_->tupDesc, &TTSOpsMinimalTuple);
      MemoryContextSwitchTo(previous);
    }
    tuplestore_puttupleslot(spool_, slot);
  }

  void drain_spool() {
    while (!stopped_ && tuplestore_gettupleslot(spool_, true, false, spooled_)) {
      add_to_batch(spooled_);
    }
    ExecClearTuple(spooled_);
  }

  void add_to_batch(TupleTableSlot* slot) {
    slot_getallattrs(slot);
    pg_entry([&] { encode(slot); });
  }

  void encode(TupleTableSlot* slot) {
    row_arena_.reset();
    const AllocateIn for_row(row_arena_);
    values_->copy_from(slot->tts_values, slot->tts_isnull);
    codec_->write(*values_, *out_);
    const bool is_full = out_->size() >= kBatchBytes;
    stopped_ = runs_whole_ ? spools_ && is_full : --rows_left_ == 0 || is_full;
  }

  Arena arena_;
  Arena row_arena_;
  ResourceOwner owner_ = nullptr;
  SubTransactionId began_in_ = GetCurrentSubTransactionId();
  std::shared_ptr<const ServedPlan> served_;
  Receiver receiver_{{receive, [](DestReceiver*, int, TupleDesc) {}, [](DestReceiver*) {},
                      [](DestReceiver*) {}, DestSPI},
                     this};
  QueryDesc* query_ = nullptr;
  std::optional<RowCodec> codec_;
  std::optional<RowValues> values_;
  std::string* out_ = nullptr;
  std::size_t rows_left_ = 0;
  Tuplestorestate* spool_ = nullptr;
  TupleTableSlot* spooled_ = nullptr;
  bool ends_with_savepoint_ = false;
  bool runs_whole_ = false;
  bool spools_ = false;
  bool stopped_ = false;
  // Still set after an error, which leaves the executor unusable.
  bool running_ = true;
};

using Cursors = std::map<remote::Handle, Cursor>;
Cursors& cursors() { return Transaction::part<Cursors>(); }

std::vector<Oid> read_types(ByteReader& in) {
  std::vector<Oid> types(remote::get<std::uint16_t>(in));
  for (Oid& type : types) {
    type = remote::get<Oid>(in);
    std::int32_t modifier = 0;
    if (type == InvalidOid) pg_call(parse_type, in.text().data(), &type, &modifier, false);
  }
  return types;
}

}  // namespace

void serve_open(Exchange& exchange) {
  const auto handle = remote::get<remote::Handle>(exchange.in);
  const bool ends_with_savepoint = remote::get<bool>(exchange.in);
  const std::string_view text = exchange.in.text();
  const std::vector<Oid> types = read_types(exchange.in);
  Cursor& cursor = cursors()[handle];
  if (handle == remote::Handle::none) cursor.run_whole();
  if (ends_with_savepoint) cursor.end_with_savepoint();
  cursor.start(exchange, text, types);
  if (!cursor.write_batch(exchange, kFirstBatchRows)) close_cursor(handle);
}

void serve_fetch(Exchange& exchange) {
  const auto handle = remote::get<remote::Handle>(exchange.in);
  const auto found = cursors().find(handle);
  if (found == cursors().end()) {
    throw Error(sqlstate::kWrongState, "a scan cannot go on after its error");
  }
  if (!found->second.write_batch(exchange, SIZE_MAX)) close_cursor(handle);
}

void close_cursor(remote::Handle handle) {
  if (auto found = cursors().extract(handle)) found.mapped().close();
}

void close_cursors() {
  const Cursors* open = Transaction::find<Cursors>();
  while (open != nullptr && !open->empty()) close_cursor(open->begin()->first);
}

void drop_failed_cursors() {
  // Then it is a function that has caught an error, and the cursor that called it goes on.
  if (is_serving() || Transaction::find<Cursors>() == nullptr) return;
  for (auto next = cursors().begin(); next != cursors().end();) {
    auto& [handle, cursor] = *next++;
    if (cursor.note_abort()) close_cursor(handle);
  }
}

}  // namespace cleave::extension
