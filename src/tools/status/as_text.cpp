#include "tools/status/as_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "tools/status/page.h"

namespace cleave::status {
namespace {

// Of a table with more shards than this, the two ends are shown.
constexpr std::size_t kMostShardRows = 12;
constexpr std::size_t kLargestShown = 5;
constexpr std::size_t kSmallestShown = 3;

std::string size_text(Size size) {
  if (!size) return "unknown";
  if (*size < 1024) return fmt::format("{} B", *size);
  double amount = static_cast<double>(*size) / 1024;
  std::string_view units = "kMGTPE";
  for (; amount >= 1024; amount /= 1024) units.remove_prefix(1);
  return fmt::format("{:.1f} {}B", amount, units.front());
}

std::string total_text(const Total& total) {
  if (total.unknown == 0 || total.unknown == total.shards) return size_text(total.size());
  return ">= " + size_text(total.known_bytes);
}

std::string time_text(std::int64_t seconds) {
  if (seconds < 60) return fmt::format("{}s", seconds);
  if (seconds < 3600) return fmt::format("{}m{:02}s", seconds / 60, seconds % 60);
  return fmt::format("{}h{:02}m", seconds / 3600, seconds / 60 % 60);
}

std::optional<double> share_of(std::optional<std::int64_t> part, std::int64_t whole) {
  if (!part || whole <= 0) return std::nullopt;
  return static_cast<double>(*part) / static_cast<double>(whole);
}

void show_nodes(Page& page, const Status& status) {
  std::vector<Total> totals;
  std::int64_t fullest = 0;
  for (const Node& node : status.nodes) {
    fullest = std::max(fullest, totals.emplace_back(total_on(node.id, status)).known_bytes);
  }
  std::vector<GridRow> rows{{{"node", "address", "state", "weight", "shards", "size"}}};
  for (std::size_t at = 0; at < totals.size(); ++at) {
    const Node& node = status.nodes[at];
    rows.push_back({{std::to_string(node.id.value()), fmt::format("{}:{}", node.host, node.port),
                     node.answers ? "up" : "DOWN", fmt::format("{:g}", node.weight),
                     std::to_string(totals[at].shards), total_text(totals[at])},
                    share_of(totals[at].size(), fullest)});
  }
  page.heading("Nodes");
  page.grid(std::move(rows));
}

GridRow job_row(const Job& job) {
  std::string copied = std::to_string(job.rows_copied);
  if (job.rows_total) copied += fmt::format("/{}", *job.rows_total);
  GridRow row{{std::to_string(job.id.value()), job.kind, job.table.value_or("-"),
               job.paused && !job.ended ? job.state + " (paused)" : job.state,
               time_text(job.seconds), job.lag && !job.ended ? size_text(job.lag) : "-", copied}};
  if (!job.ended) row.bar = share_of(job.rows_copied, job.rows_total.value_or(0));
  if (job.blocked_by) row.notes.push_back("blocked by " + *job.blocked_by);
  if (job.error) row.notes.push_back("error: " + *job.error);
  return row;
}

void show_jobs(Page& page, const Status& status) {
  page.heading(status.jobs.empty() ? "No jobs" : "Jobs");
  if (status.jobs.empty()) return;
  std::vector<GridRow> rows{{{"job", "kind", "table", "state", "time", "lag", "rows"}}};
  for (const Job& job : status.jobs) rows.push_back(job_row(job));
  page.grid(std::move(rows));
}

void show_held_slots(Page& page, const Status& status) {
  if (!status.held_slots.empty()) page.heading("Held change streams");
  for (const HeldSlot& held : status.held_slots) {
    page.line(
        fmt::format("{} on node {} has waited {} for {} on node {}{}", held.slot, held.node.value(),
                    time_text(held.seconds), held.awaited_slot, held.awaited_node.value(),
                    held.job ? fmt::format(" (job {})", held.job->value()) : ""),
        2);
  }
}

void show_queues(Page& page, const Status& status) {
  if (!status.queues.empty()) page.heading("Insert queue");
  for (const Queue& queue : status.queues) {
    page.line(fmt::format(
                  "{} for node {}: {} rows, {} bytes in {} batches{}", queue.table,
                  queue.node.value(), queue.rows, queue.bytes, queue.batches,
                  queue.broken_batches > 0 ? fmt::format("; {} broken", queue.broken_batches) : ""),
              2);
    if (queue.last_error) page.line(*queue.last_error, 4);
  }
}

void show_table(Page& page, const Table& table) {
  const Total total = total_of(table);
  std::string title = fmt::format("Table {}: {} shard{}, size {}", table.name, total.shards,
                                  total.shards == 1 ? "" : "s", total_text(total));
  if (const std::optional<double> skew = total.skew()) title += fmt::format(", skew {:.2f}", *skew);
  if (total.unknown > 0) title += fmt::format(", {} not measured", total.unknown);
  page.heading(title);

  std::vector<Shard> shards = table.shards;
  std::ranges::stable_sort(shards, std::greater{}, &Shard::size);
  const bool abridged = shards.size() > kMostShardRows;
  std::vector<GridRow> rows{{{"shard", "node", "size"}}};
  for (std::size_t at = 0; at < shards.size(); ++at) {
    if (abridged && at == kLargestShown) {
      at = shards.size() - kSmallestShown;
      rows.back().notes.push_back(fmt::format("... {} more", at - kLargestShown));
    }
    const Shard& shard = shards[at];
    rows.push_back({{std::to_string(shard.id.value()), std::to_string(shard.node.value()),
                     size_text(shard.size)},
                    share_of(shard.size, total.largest)});
  }
  page.grid(std::move(rows));
}

void show_tables(Page& page, const Status& status) {
  if (status.tables.empty()) page.heading("No distributed tables");
  for (const Table& table : status.tables) show_table(page, table);
}

}  // namespace

std::string as_text(const Status& status, int width) {
  Page page(width);
  page.line(fmt::format("Database {} at {}", status.database, status.time));
  // Tables come last, as they are what a full screen can best do without.
  for (const auto show : {show_nodes, show_jobs, show_held_slots, show_queues, show_tables})
    show(page, status);
  return page.text();
}

}  // namespace cleave::status
