// A job's plan on a worker, which the job reads there while it is still being stored.

#include "support/cluster.h"

namespace cleave::test {
namespace {

using PlanOnAWorker = ClusterTest;

TEST_F(PlanOnAWorker, IsReadWholeWhenItCommitsDuringTheRead) {
  pq::Connection holder = worker(1);
  pq::Connection reader = worker(1);
  // The reader gets as far as the plan's second table, and goes on when the plan commits.
  holder.execute(sql(R"(
      CREATE TABLE planned (id int);
      BEGIN; SELECT cleave_internal.begin_session(); LOCK cleave_internal.job_source;
      INSERT INTO cleave_internal.job_table (table_name, job_id, search_path, holds_rows)
          VALUES ('public.planned', 7, '', true);
      INSERT INTO cleave_internal.job_target VALUES (1, 7, 'public.planned', NULL, 1, 1, 0, 1))"));
  reader.send(sql("SELECT cleave_internal.free_space(7) > 0"));
  pq::Connection observer = worker(1);
  wait_until_blocked(observer, reader.backend());
  holder.execute(sql("COMMIT"));
  EXPECT_EQ(text_of(reader.finish()), "t");
}

}  // namespace
}  // namespace cleave::test
