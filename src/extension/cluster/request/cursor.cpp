#include "extension/cluster/request/cursor.h"

#include "extension/cluster/transaction/one_phase.h"
#include "extension/pg/scope.h"

extern "C" {
#include "access/transam.h"
#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/resowner.h"
}

namespace cleave::extension {
namespace {

// Built-in types have the same OID on every node. The others go by name.
void put_type(NodeRequest& request, Oid type) {
  const bool built_in = type < FirstGenbkiObjectId;
  request.add(built_in ? type : InvalidOid);
  if (!built_in) request.add(std::string_view{pg_call(format_type_be_qualified, type)});
}

// Not so for a cursor that was declared before the current savepoint.
bool ends_with_savepoint() {
  ResourceOwner owner = CurrentResourceOwner;
  while (owner != nullptr && owner != CurTransactionResourceOwner)
    owner = ResourceOwnerGetParent(owner);
  return owner != nullptr;
}

}  // namespace

RemoteCursor::RemoteCursor(NodeId node, const RemoteQuery& query, const RowValues& parameters,
                           View& view, Commit commit)
    : node_(node),
      handle_(new_handle()),
      transaction_(Transaction::serial()),
      ahead_level_(query.may_run_ahead ? GetCurrentTransactionNestLevel() : 0),
      fetches_lock_(query.access == Access::lock),
      results_(query.result_types) {
  Link* lone = commit == Commit::at_once ? link_for_lone_request(node) : nullptr;
  NodeRequest request(node, remote::Operation::open);
  view.use_on(node, request.header);
  request.add(lone != nullptr ? remote::Handle::none : handle_, ends_with_savepoint(),
              query.text.text(), static_cast<std::uint16_t>(query.parameter_types.size()));
  for (const Oid type : query.parameter_types) put_type(request, type);
  RowCodec(query.parameter_types).write(parameters, request.body);
  const auto send_alone = [&] { return request.send_through(*lone, query.access); };
  if (lone == nullptr) {
    ahead_ = request.send(query.access);
  } else if (query.access == Access::write) {
    ahead_ = commit_in_one_phase(*lone, Answer::needed, send_alone);
  } else {
    ahead_ = send_alone();
  }
}

RemoteCursor::~RemoteCursor() {
  if (more_) release_handle(node_, handle_, transaction_);
}

bool RemoteCursor::next(RowValues& row) {
  while (rows_.done()) {
    if (!more_) return false;
    open_batch();
  }
  results_.read(change::Tuple::read(rows_), row);
  return true;
}

// A reader that wants a second batch probably wants them all, so from then on one is fetched ahead.
void RemoteCursor::open_batch() {
  const auto fetch = [&] {
    return NodeRequest(node_, remote::Operation::fetch)
        .add(handle_)
        .send(fetches_lock_ ? Access::lock : Access::read);
  };
  current_ = ahead_ ? *std::exchange(ahead_, std::nullopt) : fetch();
  ByteReader batch(current_->bytes());
  more_ = remote::get<bool>(batch);
  processed_ = remote::get<std::uint64_t>(batch);
  rows_ = batch;
  // Rolling back a later savepoint would cancel the fetch, and with it the cursor.
  if (!std::exchange(is_first_, false) && more_ && GetCurrentTransactionNestLevel() <= ahead_level_)
    ahead_ = fetch();
}

}  // namespace cleave::extension
