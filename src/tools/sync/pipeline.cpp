#include "tools/sync/pipeline.h"

#include <algorithm>

#include "tools/program/report.h"
#include "tools/program/retry.h"
#include "tools/sync/hidden_moves.h"
#include "tools/sync/id_types.h"
#include "tools/sync/lookup.h"
#include "tools/sync/merge.h"
#include "tools/sync/overlaps.h"

namespace cleave::sync {
namespace {

constexpr SqlState kUniqueViolation{"23505"};
constexpr int kWaryCommits = 32;

bool in_classes(const Error& error, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(
      starts, [&](std::string_view start) { return error.state().text().starts_with(start); });
}

// Bad values, constraints, size limits, a trigger's refusal, or a large value with no row.
bool blames_a_row(const Error& error) {
  return in_classes(error, {"22", "23", "54", "P0", "55000", "42601"});
}

struct TableChanges {
  const Target* target = nullptr;
  std::vector<Event> events;
  std::vector<const Record*> records;
};

void write_table(TableChanges& table, const Claim& claim, bool trusting, pq::Connection& connection,
                 pq::Waiter& waiter) {
  const Target& target = *table.target;
  // A replica does not check a deferrable key.
  trusting &= !target.as_replica;
  require_distinct_ids(connection, claim, target.shape, table.events);
  HiddenMoves moves(connection, claim, target, table.events);
  // Before a unique index refuses it with less to say.
  if (table.events.size() == 1) moves.require_none();
  std::optional<Overlaps> overlaps;
  if (std::ranges::any_of(table.events, Overlaps::concerns)) {
    constexpr std::string_view kSubject = "rows that share a key";
    const std::vector<std::string> waited = claim.notes(connection, kSubject);
    overlaps.emplace(connection, target, waited, trusting).settle(table.events, table.records);
    if (const auto waiting = overlaps->waiting(); waiting != waited)
      claim.set_notes(connection, kSubject, waiting);
  }
  const KeyClasses classes(connection, target, table.events);
  Lookup lookup(connection, target.shape, classes);
  lookup.settle(table.events);
  Merge merge(target.shape, classes, table.events);
  for (std::size_t at = 0; at < table.events.size(); ++at) {
    merge.add(table.events[at], *table.records[at]);
  }
  if (target.as_replica) connection.execute(sql("SET LOCAL session_replication_role = replica"));
  if (merge.empties()) load::delete_all_rows(connection, target.table);
  load::write_changes(connection, waiter, target.table, merge.changes(trusting));
  if (target.as_replica) connection.execute(sql("SET LOCAL session_replication_role = DEFAULT"));
  moves.require_none();
}

void write(std::span<const Entry> entries, const Targets& targets, const Claim& claim,
           bool trusting, pq::Connection& connection, pq::Waiter& waiter) {
  std::map<RelationId, TableChanges> tables;
  for (const Entry& entry : entries) {
    if (entry.decoded.table == nullptr || entry.fault) continue;
    TableChanges& table = tables[entry.decoded.table->id];
    if (table.target == nullptr) table.target = &targets.of(*entry.decoded.table);
    table.events.push_back(entry.decoded.event);
    table.records.push_back(&entry.record);
  }
  for (auto& [id, table] : tables) write_table(table, claim, trusting, connection, waiter);
}

}  // namespace

bool is_outage(const Error& error) {
  return program::is_transient(error) || in_classes(error, {"53", "25006", "25P03"});
}

Pipeline::Pipeline(const Context& context, std::string source, std::string name, Claim claim,
                   Positions start)
    : context_(context),
      source_(std::move(source)),
      name_(std::move(name)),
      claim_(std::move(claim)),
      committed_(std::move(start)) {
  context_.board.update(source_, name_, [](PipelineState& state) {
    state.error.reset();
    state.outage.reset();
  });
}

Positions Pipeline::committed() const {
  const std::scoped_lock lock(mutex_);
  return committed_;
}

void Pipeline::load(const Batch& batch, std::optional<pq::Connection>& connection,
                    pq::Waiter& waiter) {
  try {
    load_or_halve(batch.entries(), {connection, waiter});
  } catch (const Error& error) {
    if (error.state() != kFenced) {
      stop(error);
    } else if (end_in(Phase::fenced)) {
      program::report_warning(error.message());
    }
  }
}

bool Pipeline::end_in(Phase phase) {
  Phase expected = Phase::running;
  return phase_.compare_exchange_strong(expected, phase);
}

void Pipeline::stop(const Error& cause) {
  if (!end_in(Phase::stopped)) return;
  context_.board.update(source_, name_, [&](PipelineState& state) {
    state.error = cause.message() + (cause.detail().empty() ? "" : ": " + cause.detail());
  });
  program::report_error(
      Error(cause.state(), "pipeline {} of {} has stopped: {}", name_, source_, cause.message())
          .with_detail("{}", cause.detail())
          .with_hint("{}", cause.hint()));
}

void Pipeline::load_or_halve(std::span<const Entry> entries, Link link) {
  if (entries.empty()) return;
  const bool dead_letters = context_.config.dead_letters;
  std::string cause;
  // Without dead letters, an unreadable message is the last that the reader hands over.
  if (entries.back().fault && !dead_letters) {
    load_or_halve(entries.first(entries.size() - 1), link);
    cause = *entries.back().fault;
  } else {
    try {
      commit_patiently(entries, link);
      return;
    } catch (const Error& error) {
      if (!blames_a_row(error)) throw;
      cause = cause_of(error);
    }
    if (entries.size() > 1) {
      load_or_halve(entries.first(entries.size() / 2), link);
      load_or_halve(entries.subspan(entries.size() / 2), link);
      return;
    }
  }
  const Entry letter{entries.back().record, {}, cause};
  if (dead_letters) {
    commit_patiently({&letter, 1}, link);
    return;
  }
  const std::size_t hint = cause.find('\n');
  throw Error(kUnreadable, "topic {}, partition {}, offset {}: {}", topic(),
              letter.record.partition.value(), letter.record.offset.value(), cause.substr(0, hint))
      .with_hint("{} Then start again, or set unreadable.messages = dead_letter.",
                 hint == std::string::npos ? "Remove the cause." : cause.substr(hint + 1));
}

void Pipeline::commit_patiently(std::span<const Entry> entries, Link link) {
  program::Retry retry("target", context_.patience);
  while (phase_ == Phase::running) {
    try {
      if (!link.connection)
        link.connection.emplace(connect_to_target(context_.config, link.waiter));
      commit(entries, *link.connection, link.waiter);
      retry.succeeded();
      count(entries);
      return;
    } catch (const Error& error) {
      try {
        if (link.connection && blames_a_row(error)) link.connection->execute(sql("ROLLBACK"));
        if (!blames_a_row(error)) link.connection.reset();
      } catch (const Error&) {
        link.connection.reset();
      }
      if (error.state() == kUniqueViolation && std::exchange(wary_for_, kWaryCommits) == 0)
        continue;
      if (!is_outage(error)) throw;
      retry.failed(error);
      context_.board.update(source_, name_, [&](PipelineState& state) {
        ++state.retries;
        if (!error.state().in_class_of(sqlstate::kDeadlock)) state.outage = error.message();
      });
    }
    link.waiter.sleep_until(retry.next_attempt());
  }
}

void Pipeline::commit(std::span<const Entry> entries, pq::Connection& connection,
                      pq::Waiter& waiter) {
  Positions reached;
  for (const Entry& entry : entries) reached[entry.record.partition] = next(entry.record.offset);
  connection.execute(sql("BEGIN"));
  if (claim_.advance(connection, committed(), reached)) {
    write(entries, context_.targets, claim_, wary_for_ == 0, connection, waiter);
    Marks marks;
    for (const Entry& entry : entries) {
      marks.note(entry);
      if (entry.fault) claim_.add_dead_letter(connection, entry.record, *entry.fault);
    }
    claim_.store(connection, marks);
  }
  connection.execute(sql("COMMIT"));
  if (wary_for_ > 0) --wary_for_;
  const std::scoped_lock lock(mutex_);
  for (const auto& [partition, offset] : reached) committed_[partition] = offset;
}

void Pipeline::count(std::span<const Entry> entries) {
  const auto now = std::chrono::floor<Milliseconds>(std::chrono::system_clock::now());
  const auto faulty = [](const Entry& entry) { return entry.fault.has_value(); };
  const std::int64_t letters = std::ranges::count_if(entries, faulty);
  if (letters > 0) {
    const Entry& first = *std::ranges::find_if(entries, faulty);
    program::report_warning(fmt::format(
        "{} to the dead letters, from topic {}, partition {}, offset {}: {}", letters, topic(),
        first.record.partition.value(), first.record.offset.value(), *first.fault));
  }
  if (phase_ == Phase::retired) return;
  context_.board.update(source_, name_, [&](PipelineState& state) {
    state.messages += std::ssize(entries);
    state.dead_letters += letters;
    ++state.batches;
    state.outage.reset();
    for (const Entry& entry : entries) {
      if (!entry.decoded.time) continue;
      state.latest = *entry.decoded.time;
      state.delay = now - std::clamp(state.latest, {}, now);
    }
  });
}

}  // namespace cleave::sync
