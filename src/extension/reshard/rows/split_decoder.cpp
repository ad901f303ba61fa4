// The output plugin "cleave": pgoutput, with each change of a job's source shown as a change of the
// new shard that owns the row.
//
// It takes pgoutput's options, and the job's publication lists the new shards. The driver adds the
// option `job`, which limits the stream to that job and sends values as images. For a job that
// involves workers it gives only `relay_job`; see relay_decoder.h.

#include <span>

#include "core/base/number.h"
#include "extension/capture/decode/base_plugin.h"
#include "extension/capture/decode/keepalive.h"
#include "extension/catalog/lookup.h"
#include "extension/catalog/scan.h"
#include "extension/cluster/node/nodes.h"
#include "extension/pg/client.h"
#include "extension/pg/invalidation.h"
#include "extension/pg/names.h"
#include "extension/reshard/rows/relay_decoder.h"
#include "extension/reshard/rows/splitter.h"

extern "C" {
#include "commands/defrem.h"
#include "replication/origin.h"
#include "replication/walsender.h"
}

namespace cleave::extension {
namespace {

constexpr int kBulkBytes = 64 << 10;

LogicalOutputPluginWriterWrite send_now = nullptr;
int collected = 0;

// The time of sending stays zero in the messages that wait.
void collect(LogicalDecodingContext* context, XLogRecPtr position, TransactionId transaction,
             bool last) {
  collected += context->out->len;
  if (collected < kBulkBytes)
    return pq_putmessage_noblock('d', context->out->data, context->out->len);
  collected = 0;
  send_now(context, position, transaction, last);
}

// A WAL sender makes a system call for each message. This has it collect many first. Whatever is
// left goes out when it is done with the WAL record.
void send_in_bulk(LogicalDecodingContext* context) {
  // Only START_REPLICATION reports progress; a SQL function in a WAL sender does not.
  if (am_walsender && context->update_progress != nullptr)
    send_now = std::exchange(context->write, collect);
}

// A process decodes one slot at a time, and the context's private pointer is pgoutput's.
struct Decoder {
  OutputPluginCallbacks base{};
  std::optional<JobId> only_job;
  std::map<Oid, Splitter> splitters;
  std::uint64_t splitters_version = 0;
  bool source_changed = false;
};

Decoder& decoder() {
  static Decoder state;
  return state;
}

void on_relation_change(Datum /*unused*/, Oid relation) {
  decoder().source_changed |= relation == InvalidOid || decoder().splitters.contains(relation);
}

// Splitters stay valid until the next call.
void drop_stale_splitters() {
  Decoder& self = decoder();
  const std::uint64_t version = catalog_version();
  if (std::exchange(self.source_changed, false) || version != self.splitters_version)
    self.splitters.clear();
  self.splitters_version = version;
}

Splitter* splitter_of(Relation relation) {
  Decoder& self = decoder();
  const Oid id = RelationGetRelid(relation);
  if (const auto known = self.splitters.find(id); known != self.splitters.end())
    return &known->second;
  const std::optional<JobId> job = job_using(id);
  if (!job || (self.only_job && job != self.only_job) || is_scratch_relation(id)) return nullptr;
  const std::shared_ptr<const Plan> plan = plan_of(*job);
  if (this_node() != kCoordinator || !workers_in(*plan).empty()) return nullptr;
  const PlannedTable* table = table_with(*plan, id);
  if (table == nullptr || std::ranges::count(table->targets, InvalidOid, &Target::relation) != 0) {
    return nullptr;
  }
  const Encoding encoding = self.only_job ? Encoding::images : Encoding::typed;
  return &self.splitters.try_emplace(id, plan, *table, id, relation->rd_att, encoding)
              .first->second;
}

std::optional<JobId> take_job_option(List*& options, const char* name) {
  for (DefElem* option : nodes_of<DefElem>(options)) {
    if (strcmp(option->defname, name) != 0) continue;
    options = pg_call([&] { return list_delete_ptr(list_copy(options), option); });
    const std::string_view text = pg_call(defGetString, option);
    const JobId::Value id = number_in<JobId::Value>(text).value_or(0);
    if (id <= 0) {
      throw Error(sqlstate::kInvalidParameter, "\"{}\" is not a job's id", text);
    }
    return JobId{id};
  }
  return std::nullopt;
}

void on_startup(LogicalDecodingContext* context, OutputPluginOptions* options, bool is_new_slot) {
  const bool relays = pg_entry([&] {
    const std::optional<JobId> job = take_job_option(context->output_plugin_options, "relay_job");
    if (job) become_relay(context, options, *job);
    if (job) send_in_bulk(context);
    return job.has_value();
  });
  if (relays) return;
  pg_entry([&] {
    static bool listening = false;
    if (!std::exchange(listening, true)) {
      listen_to_relation_changes(on_relation_change);
    }
    decoder().splitters.clear();
    decoder().only_job = take_job_option(context->output_plugin_options, "job");
    if (decoder().only_job) send_in_bulk(context);
  });
  decoder().base.startup_cb(context, options, is_new_slot);
}

// Rows that replicate into a source have an origin too, and must reach the shards.
bool on_origin(LogicalDecodingContext* context, RepOriginId origin) {
  pg_entry([&] { keep_alive_while_skipping(context); });
  return origin == DoNotReplicateId;
}

// pgoutput uses one function for a change whether or not it is streamed, and one for a truncate.
void on_change(LogicalDecodingContext* context, ReorderBufferTXN* transaction, Relation relation,
               ReorderBufferChange* change) {
  pg_entry([&] {
    const auto emit = [&](Relation shown, ReorderBufferChange* as) {
      pg_call(decoder().base.change_cb, context, transaction, shown, as);
    };
    drop_stale_splitters();
    if (Splitter* splitter = splitter_of(relation)) return splitter->split(*change, std::ref(emit));
    keep_alive_while_skipping(context);
    if (!decoder().only_job) emit(relation, change);
  });
}

std::vector<Relation> truncated_targets(std::span<Relation> relations) {
  std::vector<Relation> shown;
  std::map<Oid, std::pair<Splitter*, std::size_t>> sources_by_table;
  for (Relation relation : relations) {
    if (Splitter* splitter = splitter_of(relation)) {
      ++sources_by_table.try_emplace(splitter->table().table, splitter, 0).first->second.second;
    } else if (!decoder().only_job) {
      shown.push_back(relation);
    }
  }
  for (const auto& [table, sources] : sources_by_table) {
    const auto& [splitter, count] = sources;
    // The targets hold the rows of the other sources too, and nothing tells them apart.
    if (count != splitter->table().sources.size()) {
      throw Error(sqlstate::kStartOver,
                  "some of the shards of \"{}\" were truncated during the job",
                  relation_name(table));
    }
    for (std::size_t at = 0; at < splitter->table().targets.size(); ++at) {
      shown.push_back(splitter->target(at));
    }
  }
  return shown;
}

void on_truncate(LogicalDecodingContext* context, ReorderBufferTXN* transaction, int count,
                 Relation relations[], ReorderBufferChange* change) {
  pg_entry([&] {
    drop_stale_splitters();
    std::vector<Relation> shown = truncated_targets({relations, static_cast<std::size_t>(count)});
    pg_call(decoder().base.truncate_cb, context, transaction, static_cast<int>(shown.size()),
            shown.data(), change);
  });
}

void fill_callbacks(OutputPluginCallbacks& callbacks) {
  callbacks = decoder().base = load_base_plugin("pgoutput");
  callbacks.startup_cb = on_startup;
  callbacks.filter_by_origin_cb = on_origin;
  callbacks.change_cb = callbacks.stream_change_cb = on_change;
  callbacks.truncate_cb = callbacks.stream_truncate_cb = on_truncate;
}

}  // namespace
}  // namespace cleave::extension

extern "C" PGDLLEXPORT void _PG_output_plugin_init(OutputPluginCallbacks* callbacks) {
  cleave::extension::pg_entry([&] { cleave::extension::fill_callbacks(*callbacks); });
}
