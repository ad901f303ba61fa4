#include "extension/reshard/job_control.h"

#include "support/wait.h"

namespace cleave::test {
namespace {

Sql shards_of(const std::string& table) {
  return sql("cleave.shards WHERE table_name = {}::regclass", Text{table});
}

}  // namespace

Sql Reshape::call() const { return sql("SELECT {}({})", function, arguments); }

Sql Reshape::call_in_background() const {
  return sql("SELECT {}({}, wait => false)", function, arguments);
}

Sql Reshape::call_with_manual_cutover() const {
  return sql("SELECT {}({}, wait => false, cutover => 'manual')", function, arguments);
}

Reshape distribute(const std::string& table, const std::string& column, int shard_count) {
  return {sql("create_distributed_table_concurrently"),
          sql("{}, {}, colocate_with => 'none', shard_count => {}", Text{table}, Text{column},
              shard_count)};
}

Reshape distribute_with(const std::string& table, const std::string& column,
                        const std::string& colocate_with) {
  return {sql("create_distributed_table_concurrently"),
          sql("{}, {}, colocate_with => {}", Text{table}, Text{column}, Text{colocate_with})};
}

Reshape split(ShardId shard) { return {sql("cleave.split_shard"), to_sql(shard)}; }

Reshape split_first_shard(const std::string& table) {
  return {sql("cleave.split_shard"),
          sql("(SELECT shard_id FROM {} ORDER BY remainder LIMIT 1)", shards_of(table))};
}

Reshape split_first_shard_across(const std::string& table) {
  return {sql("cleave.split_shard"), sql("{}, 2, ARRAY[1, 2]", split_first_shard(table).arguments)};
}

Reshape move_first_shard(const std::string& table, int node) {
  return {sql("cleave.move_shard"), sql("{}, {}", split_first_shard(table).arguments, node)};
}

Reshape merge_all_shards(const std::string& table) {
  return {sql("cleave.merge_shards"), sql("ARRAY(SELECT shard_id FROM {})", shards_of(table))};
}

Reshape change_shard_count(const std::string& table, int shard_count) {
  return {sql("alter_distributed_table"),
          sql("{}, shard_count => {}, cascade_to_colocated => true", Text{table}, shard_count)};
}

Reshape undistribute(const std::string& table) {
  return {sql("undistribute_table"), to_sql(Text{table})};
}

void run(Session& session, const Reshape& reshape) { session.execute(reshape.call()); }

JobId run_until_ready(Session& session, const Reshape& reshape) {
  const auto job = session.value<JobId>(reshape.call_with_manual_cutover());
  const std::string state = wait_for(session, job);
  if (state != "ready") throw Error(sqlstate::kWrongState, "the job is {}, not ready", state);
  return job;
}

void cut_over(Session& session, JobId job) {
  session.execute(sql("SELECT cleave.cutover({})", job));
  const std::string state = wait_for(session, job);
  if (state != "done") throw Error(sqlstate::kWrongState, "the job is {}, not done", state);
}

std::string wait_for(Session& session, JobId job) {
  return session.value<std::string>(sql("SELECT cleave.wait({})", job));
}

std::string state_of(Session& session, JobId job) {
  return session.value<std::string>(sql("SELECT state FROM cleave.jobs WHERE job_id = {}", job));
}

void wait_for_state(Session& session, JobId job, const std::string& state) {
  wait_until(session,
             sql("SELECT state = {} FROM cleave.jobs WHERE job_id = {}", Text{state}, job));
}

std::string layout_of(Session& session, const std::string& table) {
  return session.value<std::string>(
      sql("SELECT coalesce(string_agg(modulus || '/' || remainder, ' ' "
          "ORDER BY modulus, remainder), '') FROM {}",
          shards_of(table)));
}

}  // namespace cleave::test
