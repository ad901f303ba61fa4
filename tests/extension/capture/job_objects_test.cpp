// A job's tables in publications. The catalog is filled by hand, to hold still the moment after a
// cutover, which a real job passes through quickly.

#include "support/database.h"

namespace cleave::test::cdc {
namespace {

using CdcJobObjects = DatabaseTest;

TEST_F(CdcJobObjects, AreListedOnlyByTheJobsOwnPublication) {
  db.execute(sql(R"(
      CREATE TABLE t (); CREATE TABLE old_shard (); CREATE TABLE old_files ();
      CREATE TABLE target (); CREATE TABLE target_of_another ();
      CREATE PUBLICATION whole FOR ALL TABLES;
      CREATE PUBLICATION cleave_job_7 FOR TABLE old_shard;
      ALTER EXTENSION cleave ADD TABLE old_files;
      INSERT INTO cleave_internal.job_source (job_id, table_name, relation, shard_id, node_id, known_as)
          VALUES (7, 't', 'old_shard', 1, 0, 0);
      INSERT INTO cleave_internal.job_target
          VALUES (2, 7, 't', 'target', 0, 2, 0, 2), (3, 8, 't', 'target_of_another', 0, 2, 1, 3))"));
  EXPECT_EQ(text_of(db, sql("SELECT pubname, tablename FROM pg_publication_tables ORDER BY 1, 2")),
            "cleave_job_7|target\nwhole|t");
}

}  // namespace
}  // namespace cleave::test::cdc
