// Rows that are replicated into the database.

#include <gmock/gmock.h>

#include "extension/capture/slot.h"
#include "support/database.h"

namespace cleave::test::cdc {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class CdcOrigins : public DatabaseTest, public testing::WithParamInterface<Plugin> {
 protected:
  CdcOrigins() {
    db.execute(sql("CREATE TABLE t (v text); CREATE PUBLICATION feed FOR ALL TABLES"));
    slot = create_slot(db, GetParam());
    db.execute(sql("SELECT pg_replication_origin_create(current_database())"));
    db.execute(sql("SELECT pg_replication_origin_session_setup(current_database())"));
    db.execute(sql("INSERT INTO t VALUES ('far one')"));
    db.execute(sql("TRUNCATE t"));
    db.execute(sql("SELECT pg_replication_origin_session_reset()"));
    db.execute(sql("SELECT pg_replication_origin_drop(current_database())"));
    db.execute(sql("INSERT INTO t VALUES ('local one')"));
  }

  std::string slot;
};

TEST_P(CdcOrigins, AreDroppedAndLoggedOnce) {
  EXPECT_THAT(changes_in(db, slot, GetParam()), ElementsAre(HasSubstr("local one")));
  const std::string log = database.log();
  const std::string_view line = "leaves out changes that have a replication origin";
  EXPECT_THAT(log, HasSubstr("cleave.cdc_drop_origins"));
  EXPECT_NE(log.find(line), std::string::npos);
  EXPECT_EQ(log.find(line), log.rfind(line));
}

TEST_P(CdcOrigins, PassWhenOnlyCleavesOwnAreToBeDropped) {
  db.execute(sql("SET cleave.cdc_drop_origins = own"));
  EXPECT_THAT(changes_in(db, slot, GetParam()),
              ElementsAre(HasSubstr("far one"), HasSubstr("T"), HasSubstr("local one")));
  EXPECT_THAT(database.log(), testing::Not(HasSubstr("leaves out")));
}

INSTANTIATE_TEST_SUITE_P(Cdc, CdcOrigins, testing::Values(pgoutput(), wal2json()),
                         [](const auto& each) { return each.param.name; });

}  // namespace
}  // namespace cleave::test::cdc
