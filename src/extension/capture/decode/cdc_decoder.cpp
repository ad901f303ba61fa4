#include "extension/capture/decode/cdc_decoder.h"

#include <list>
#include <span>

#include "extension/capture/decode/appearance.h"
#include "extension/capture/decode/frame.h"
#include "extension/capture/decode/holds.h"
#include "extension/capture/decode/keepalive.h"
#include "extension/capture/decode/last_output.h"
#include "extension/capture/decode/origin_policy.h"
#include "extension/capture/decode/shown_as_plain.h"
#include "extension/capture/decode/steady_keys.h"
#include "extension/capture/decode/streaming.h"
#include "extension/capture/decode/wipes.h"
#include "extension/pg/scope.h"

extern "C" {
#include "replication/origin.h"
#include "utils/varlena.h"
}

namespace cleave::extension {
namespace {

using Callbacks = OutputPluginCallbacks;

// The context's private pointer is the base plugin's. A process decodes one slot at a time, so the
// decoder's own state can be static.
struct Decoder {
  Callbacks base{};
  OriginPolicy origins;
  Reformatter reformatter;
  HoldGate gate;
  Frame frame;
  Wipes wipes;
  bool options_ask_for_truncations = false;
  // From the begin to the commit of a transaction of which the base plugin hears nothing.
  bool skipping_transaction = false;
} decoder;

bool drops(RepOriginId origin, const ReorderBufferTXN* transaction) {
  return decoder.skipping_transaction || decoder.origins.drops(origin, transaction);
}

// Of the form cleave_XID_NODE_RANDOM, which extension/cluster/transaction/decision.h describes.
bool is_own_prepared_name(const char* name) {
  int length = 0;
  // NOLINTNEXTLINE(cert-err34-c): nothing is converted.
  std::sscanf(name, "cleave_%*[0-9]_%*[0-9]_%*16[0-9a-f]%n", &length);
  return length != 0 && name[length] == '\0';
}

// pgoutput has accepted the options by now.
std::vector<std::string> publications_in(const List* options) {
  std::vector<std::string> names;
  for (const DefElem* option : nodes_of<DefElem>(options)) {
    if (strcmp(option->defname, "publication_names") != 0) continue;
    List* parts = NIL;
    pg_call([&] { SplitIdentifierString(pstrdup(strVal(option->arg)), ',', &parts); });
    for (const char* name : nodes_of<char>(parts)) names.emplace_back(name);
  }
  return names;
}

// wal2json sends them in its second format, unless it is given other actions.
bool asks_for_truncations(const List* options) {
  std::map<std::string, std::string> values{{"actions", "truncate"}};
  for (const DefElem* option : nodes_of<DefElem>(options)) {
    if (option->arg != nullptr) values[option->defname] = strVal(option->arg);
  }
  return values["format-version"] == "2" && values["actions"].find("truncate") != std::string::npos;
}

// The base plugin cuts the options' texts up, so they are copied first.
void startup(LogicalDecodingContext* context, OutputPluginOptions* output, bool creates_slot) {
  const auto* options = static_cast<List*>(copyObjectImpl(context->output_plugin_options));
  decoder.base.startup_cb(context, output, creates_slot);
  pg_entry([&] {
    decoder.options_ask_for_truncations = asks_for_truncations(options);
    show_for(publications_in(options));
    track_output(context);
    if (!creates_slot) forbid_streaming_in_a_cluster(context);
  });
}

// A commit across nodes is an ordinary one to the application, and so to its clients.
bool filter_prepare(LogicalDecodingContext* context, TransactionId transaction, const char* name) {
  return is_own_prepared_name(name) || (decoder.base.filter_prepare_cb != nullptr &&
                                        decoder.base.filter_prepare_cb(context, transaction, name));
}

// cleave's own rows are dropped here, before they take up memory or spill to disk.
bool filter_by_origin(LogicalDecodingContext* context, RepOriginId origin) {
  pg_entry([&] {
    keep_alive_while_skipping(context);
    if (origin != DoNotReplicateId) return decoder.wipes.notice(context);
    decoder.frame.note_own(XLogRecGetXid(context->reader));
  });
  if (origin == DoNotReplicateId) return true;
  return decoder.base.filter_by_origin_cb != nullptr &&
         decoder.base.filter_by_origin_cb(context, origin);
}

// A streamed or prepared transaction keeps its frame and loses only its changes: its outcome
// arrives outside any transaction, where the same decision could not be made again.
void begin(LogicalDecodingContext* context, ReorderBufferTXN* transaction) {
  pg_entry([&] {
    decoder.skipping_transaction = decoder.origins.drops(transaction->origin_id, transaction);
    if (!decoder.skipping_transaction) decoder.gate.pass(context, transaction);
  });
  if (!decoder.skipping_transaction) decoder.frame.put_off(transaction);
}

template <LogicalDecodeBeginCB Callbacks::*send>
void begin_part(LogicalDecodingContext* context, ReorderBufferTXN* transaction) {
  pg_entry([&] { decoder.gate.pass(context, transaction); });
  (decoder.base.*send)(context, transaction);
}

void commit(LogicalDecodingContext* context, ReorderBufferTXN* transaction, XLogRecPtr position) {
  if (std::exchange(decoder.skipping_transaction, false)) {
    // Without this, a commit would wait for a synchronous subscriber that never hears of it.
    OutputPluginUpdateProgress(context, /*skipped_xact=*/true);
  } else {
    decoder.frame.close(context, decoder.base, transaction, position);
  }
}

template <class Callback, class... Args>
void pass_on(Callback send, LogicalDecodingContext* context, Args... args) {
  pg_call([&] {
    decoder.frame.open(context, decoder.base);
    send(context, args...);
  });
}

template <LogicalDecodeChangeCB Callbacks::*send>
void change(LogicalDecodingContext* context, ReorderBufferTXN* transaction, Relation relation,
            ReorderBufferChange* row) {
  pg_entry([&] {
    // For every change, because the base plugin skips those that the client has not asked for.
    keep_alive_while_skipping(context);
    if (drops(row->origin_id, transaction)) return;
    const Appearance& appearance = appearance_of(relation);
    if (appearance.hidden) return decoder.frame.note_own(transaction->xid);
    const auto send_as = [&](Relation table, ReorderBufferChange* shown) {
      const SteadyKeys keys(table);
      pass_on(decoder.base.*send, context, transaction, table, shown);
    };
    if (!appearance.shown_as) return send_as(relation, row);
    if (appearance.shown_as->from_worker && decoder.wipes.undo(relation->rd_id, transaction, row) &&
        (decoder.options_ask_for_truncations || publishes_truncations())) {
      return;
    }
    const ShownAsPlain plain(appearance.shown_as->table);
    Relation table = plain.relation();
    ReorderBufferChange* reformatted = decoder.reformatter.reformat(
        row, relation->rd_att, table->rd_att, appearance.shown_as->order);
    send_as(table, reformatted);
    plain.confirm();
  });
}

// TRUNCATE of a table lists the table and then its shards. A shard without its table is left out
// too: under the table's name it would empty the other shards' rows at the client.
template <LogicalDecodeTruncateCB Callbacks::*send>
void truncate(LogicalDecodingContext* context, ReorderBufferTXN* transaction, int count,
              Relation* relations, ReorderBufferChange* statement) {
  pg_entry([&] {
    if (drops(statement->origin_id, transaction)) return;
    std::vector<Relation> shown;
    std::set<Oid> distributed;
    for (Relation relation : std::span(relations, count)) {
      const Appearance& appearance = appearance_of(relation);
      if (appearance.shown_as) {
        distributed.insert(appearance.shown_as->table);
      } else if (!appearance.hidden) {
        shown.push_back(relation);
      }
    }
    if (shown.empty() && count > 0) return;
    const std::list<ShownAsPlain> plain(distributed.begin(), distributed.end());
    pass_on(decoder.base.*send, context, transaction, static_cast<int>(shown.size()), shown.data(),
            statement);
    for (const ShownAsPlain& table : plain) table.confirm();
  });
}

// The server keeps no origin with a message, so a message follows its transaction.
template <LogicalDecodeMessageCB Callbacks::*send>
void message(LogicalDecodingContext* context, ReorderBufferTXN* transaction, XLogRecPtr position,
             bool transactional, const char* prefix, Size size, const char* content) {
  const bool dropped = pg_entry([&] {
    keep_alive_while_skipping(context);
    return transactional && drops(transaction->origin_id, transaction);
  });
  if (dropped) return;
  if (transactional) decoder.frame.open(context, decoder.base);
  (decoder.base.*send)(context, transaction, position, transactional, prefix, size, content);
}

// The server tells what a plugin can do by which callbacks it has, so none may be added.
template <class Callback>
void wrap(Callback& callback, Callback wrapper) {
  if (callback != nullptr) callback = wrapper;
}

OutputPluginCallbacks cdc_decoder_over(const std::string& base_plugin) {
  decoder.base = load_base_plugin(base_plugin);
  decoder.origins = {};
  decoder.gate = {};
  decoder.frame = {};
  decoder.wipes = {};
  decoder.skipping_transaction = false;

  // The other streaming and two-phase callbacks name no relation, and stay the base plugin's.
  Callbacks callbacks = decoder.base;
  callbacks.filter_by_origin_cb = filter_by_origin;
  if (callbacks.prepare_cb != nullptr) callbacks.filter_prepare_cb = filter_prepare;
  wrap(callbacks.startup_cb, startup);
  wrap(callbacks.begin_cb, begin);
  wrap(callbacks.begin_prepare_cb, begin_part<&Callbacks::begin_prepare_cb>);
  wrap(callbacks.stream_start_cb, begin_part<&Callbacks::stream_start_cb>);
  wrap(callbacks.commit_cb, commit);
  wrap(callbacks.change_cb, change<&Callbacks::change_cb>);
  wrap(callbacks.truncate_cb, truncate<&Callbacks::truncate_cb>);
  wrap(callbacks.message_cb, message<&Callbacks::message_cb>);
  wrap(callbacks.stream_change_cb, change<&Callbacks::stream_change_cb>);
  wrap(callbacks.stream_truncate_cb, truncate<&Callbacks::stream_truncate_cb>);
  wrap(callbacks.stream_message_cb, message<&Callbacks::stream_message_cb>);
  return callbacks;
}

}  // namespace
}  // namespace cleave::extension

void cleave_cdc_decoder(const char* base_plugin, OutputPluginCallbacks* callbacks) {
  using namespace cleave::extension;
  *callbacks = pg_entry([&] { return cdc_decoder_over(base_plugin); });
}
