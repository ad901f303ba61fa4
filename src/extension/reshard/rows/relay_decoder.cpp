#include "extension/reshard/rows/relay_decoder.h"

#include <span>

#include "core/change/message_writer.h"
#include "extension/capture/decode/keepalive.h"
#include "extension/catalog/lookup.h"
#include "extension/catalog/scan.h"
#include "extension/pg/scope.h"
#include "extension/pg/tuple/codec.h"
#include "extension/pg/version.h"
#include "extension/reshard/rows/changed_row.h"

namespace cleave::extension {
namespace {

class SourceWriter {
 public:
  SourceWriter(const PlannedTable& table, const Source& source, TupleDesc columns)
      : id_(source.known_as), codec_(columns), row_(table, columns, source.relation) {}

  RelationId id() const { return id_; }

  change::Description describe(TupleDesc columns) const {
    change::Description description{id_, {}};
    for (int at = 0; row_.has_key() && at < columns->natts; ++at) {
      if (!TupleDescAttr(columns, at)->attisdropped) description.key.push_back(row_.in_key(at));
    }
    return description;
  }

  // The result is valid until the next call.
  change::Message translate(Relation source, const ReorderBufferChange& change) {
    TupleDesc columns = source->rd_att;
    DecodedRow* before = change.data.tp.oldtuple;
    DecodedRow* after = change.data.tp.newtuple;
    if (columns->natts != row_.before.size())
      throw Error(sqlstate::kStartOver, "a column was added during the job");
    row_.read(change, columns);
    for (int at = 0; before != nullptr && at < columns->natts; ++at) {
      if (!row_.in_key(at)) row_.before.set(at, std::nullopt);
    }
    old_bytes_.clear();
    new_bytes_.clear();
    if (before != nullptr) codec_.write_change(row_.before, old_bytes_);
    if (after != nullptr) codec_.write_change(row_.after, new_bytes_);
    const change::Tuple old{old_bytes_};
    const change::Tuple row{new_bytes_};
    if (after == nullptr) return change::Delete{id_, old};
    if (change.action == REORDER_BUFFER_CHANGE_INSERT) return change::Insert{id_, row};
    return change::Update{id_, before != nullptr ? std::optional{old} : std::nullopt, row};
  }

 private:
  RelationId id_;
  RowCodec codec_;
  ChangedRow row_;
  std::string old_bytes_;
  std::string new_bytes_;
};

class RelayDecoder {
 public:
  RelayDecoder(LogicalDecodingContext* context, JobId job) : context_(context), job_(job) {}

  static RelayDecoder& of(LogicalDecodingContext* context) {
    return *static_cast<RelayDecoder*>(context->output_plugin_private);
  }

  void begin(const ReorderBufferTXN& transaction) { commit_at_ = Lsn{transaction.final_lsn}; }

  void change(Relation relation, const ReorderBufferChange& change) {
    arena_.reset();
    const AllocateIn for_change(arena_);
    if (SourceWriter* source = writer_for(relation))
      return send(source->translate(relation, change));
    keep_alive_while_skipping(context_);
  }

  void truncate(std::span<Relation> relations) {
    change::Truncate emptied;
    for (Relation relation : relations) {
      if (const SourceWriter* source = writer_for(relation))
        emptied.relations.push_back(source->id());
    }
    if (!emptied.relations.empty()) send(emptied);
  }

  void commit(const ReorderBufferTXN& transaction) {
    if (began_) send(change::Commit{Lsn{transaction.end_lsn}});
    began_ = false;
  }

 private:
  // The job refuses DDL on its sources, so what is learnt of one stays true.
  SourceWriter* writer_for(Relation relation) {
    const Oid id = relation->rd_id;
    if (job_using(id) != job_) return nullptr;
    if (const auto known = sources_.find(id); known != sources_.end()) return &known->second;
    for (const std::shared_ptr<const Plan> plan = plan_of(job_);
         const PlannedTable& table : *plan) {
      const auto source = std::ranges::find(table.sources, id, &Source::relation);
      if (source == table.sources.end() || !is_here(source->node)) continue;
      SourceWriter& writer =
          sources_.try_emplace(id, table, *source, relation->rd_att).first->second;
      send(writer.describe(relation->rd_att));
      return &writer;
    }
    return nullptr;
  }

  void send(const change::Message& message) {
    if (!std::exchange(began_, true)) send(change::Begin{commit_at_});
    bytes_.clear();
    change::write_message(message, bytes_);
    pg_call([&] {
      OutputPluginPrepareWrite(context_, true);
      appendBinaryStringInfo(context_->out, bytes_.data(), static_cast<int>(bytes_.size()));
      OutputPluginWrite(context_, true);
    });
  }

  LogicalDecodingContext* context_;
  JobId job_;
  Arena arena_;
  std::map<Oid, SourceWriter> sources_;
  std::string bytes_;
  Lsn commit_at_;
  bool began_ = false;
};

}  // namespace

void become_relay(LogicalDecodingContext* context, OutputPluginOptions* options, JobId job) {
  options->output_type = OUTPUT_PLUGIN_BINARY_OUTPUT;
  context->streaming = context->twophase = false;
  context->output_plugin_private = make_owned_by<RelayDecoder>(context->context, context, job);

  OutputPluginCallbacks own{};
  own.filter_by_origin_cb = context->callbacks.filter_by_origin_cb;
  own.begin_cb = [](LogicalDecodingContext* self, ReorderBufferTXN* transaction) {
    RelayDecoder::of(self).begin(*transaction);
  };
  own.change_cb = [](LogicalDecodingContext* self, ReorderBufferTXN*, Relation relation,
                     ReorderBufferChange* change) {
    pg_entry([&] { RelayDecoder::of(self).change(relation, *change); });
  };
  own.truncate_cb = [](LogicalDecodingContext* self, ReorderBufferTXN*, int count,
                       Relation* relations, ReorderBufferChange*) {
    pg_entry([&] {
      RelayDecoder::of(self).truncate({relations, static_cast<std::size_t>(count)});
    });
  };
  own.commit_cb = [](LogicalDecodingContext* self, ReorderBufferTXN* transaction, XLogRecPtr) {
    pg_entry([&] { RelayDecoder::of(self).commit(*transaction); });
  };
  context->callbacks = own;
}

}  // namespace cleave::extension
