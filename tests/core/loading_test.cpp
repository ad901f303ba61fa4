#include <gmock/gmock.h>

#include "support/database.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

TEST(Loading, WithoutPreloadingNamesTheSettingAndItsValue) {
  const Server server({.settings = {{"shared_preload_libraries", ""}}});
  pq::Connection db = server.connect();
  const Error error = error_of(db, sql("CREATE EXTENSION cleave"));
  EXPECT_EQ(error.state(), sqlstate::kWrongState);
  EXPECT_THAT(error.hint(), HasSubstr("shared_preload_libraries = 'cleave'"));
}

TEST(Loading, TheExtensionSurvivesACrash) {
  Server server;
  server.connect().execute(sql("CREATE EXTENSION cleave"));
  server.crash();
  server.start();
  EXPECT_THAT(server.log(), HasSubstr("automatic recovery in progress"));
  EXPECT_EQ(server.connect().value<int>(sql("SELECT count(*) FROM cleave_internal.shard")), 0);
}

using Extension = DatabaseTest;

TEST_F(Extension, IsDumpedAsOneStatement) {
  const std::string dump = output_of({"pg_dump", "--schema-only", database.conninfo()});
  EXPECT_THAT(dump, HasSubstr("CREATE EXTENSION IF NOT EXISTS cleave"));
  EXPECT_THAT(dump, testing::Not(HasSubstr("CREATE TABLE")));
}

}  // namespace
}  // namespace cleave::test
