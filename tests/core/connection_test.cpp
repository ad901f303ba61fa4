#include "core/pq/connection.h"

#include <gmock/gmock.h>
#include <netinet/in.h>

#include <csignal>

#include "core/pq/cancel.h"
#include "support/database.h"
#include "support/sandbox.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;
using Connection = DatabaseTest;

// Takes connections on loopback, and never says a word.
class SilentPort {
 public:
  SilentPort() {
    address_.sin_family = AF_INET;
    address_.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    auto* generic = reinterpret_cast<sockaddr*>(&address_);
    socklen_t size = sizeof address_;
    if (bind(socket_, generic, size) != 0 || listen(socket_, 8) != 0 ||
        getsockname(socket_, generic, &size) != 0) {
      throw std::runtime_error("cannot listen");
    }
  }
  SilentPort(const SilentPort&) = delete;
  SilentPort& operator=(const SilentPort&) = delete;
  ~SilentPort() { close(socket_); }

  int port() const { return ntohs(address_.sin_port); }

 private:
  int socket_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  sockaddr_in address_{};
};

TEST_F(Connection, ReturnsTheRowsOfTheLastStatement) {
  EXPECT_EQ(text_of(db, sql("SELECT 0; VALUES (1, NULL), (2, '')")), "1|NULL\n2|");
  EXPECT_EQ(error_of([&] { db.row(sql("VALUES (1), (2)")); }).state(), sqlstate::kInternal);
}

TEST_F(Connection, ThrowsTheServersErrorAndStaysUsable) {
  const Error error = error_of(db, sql("DO $$ BEGIN RAISE 'what' USING ERRCODE = '55006', DETAIL = "
                                       "'Why.', HINT = 'Way.'; END $$"));
  EXPECT_EQ(error.state(), sqlstate::kInUse);
  EXPECT_EQ(error.message(), "what");
  EXPECT_EQ(error.detail(), "Why.");
  EXPECT_EQ(error.hint(), "Way.");
  EXPECT_EQ(db.value<int>(sql("SELECT 1")), 1);
}

TEST_F(Connection, TextAndNamesArriveUnchangedUnderEitherStringSyntax) {
  const std::string odd = "a'b\\'c\"d\\\\ {} $$ ; -- \n\u017E";
  for (const bool standard : {true, false}) {
    db.execute(sql("SET standard_conforming_strings = {}", standard));
    EXPECT_EQ(db.value<std::string>(sql("SELECT {}", Text{odd})), odd);
    EXPECT_EQ(db.value<std::string>(sql(
                  "SELECT json_object_keys(to_json(r)) FROM (SELECT 1 AS {}) r", Identifier{odd})),
              odd);
  }
}

TEST_F(Connection, SendsABinaryParameterOfAnySize) {
  // The large one does not fit in a socket's buffer.
  for (const int size : {0, 1, 8'000'000}) {
    db.send(sql("SELECT $1::bytea = decode(repeat('00', {}), 'hex')", size),
            std::string(size, '\0'));
    EXPECT_EQ(text_of(db.finish()), "t") << size;
  }
}

TEST_F(Connection, IsBusyButDoesNotBlockWhileTheServerWorks) {
  pq::Connection waiting = database.connect();
  db.execute(sql("SELECT pg_advisory_lock(1)"));
  waiting.send(sql("SELECT 1 FROM pg_advisory_lock(1)"));
  wait_until_blocked(db, waiting.backend());
  EXPECT_TRUE(waiting.busy());
  EXPECT_FALSE(waiting.answered(after(Milliseconds{1})));
  db.execute(sql("SELECT pg_advisory_unlock(1)"));
  EXPECT_EQ(text_of(waiting.finish()), "1");
  EXPECT_FALSE(waiting.busy());
}

TEST_F(Connection, DeliversNoticesAfterItWasMoved) {
  std::string heard;
  db.on_notice([&](std::string_view message) { heard += message; });
  pq::Connection moved = std::move(db);
  moved.execute(sql("DO $$ BEGIN RAISE NOTICE 'hello'; END $$"));
  EXPECT_EQ(heard, "hello");
}

TEST_F(Connection, ReadsCopyMessagesUntilTheStreamEnds) {
  db.execute(sql("COPY (VALUES (1), (2)) TO STDOUT"));
  EXPECT_EQ(db.read_copy_data(kNever), "1\n");
  EXPECT_EQ(db.read_copy_data(kNever), "2\n");
  EXPECT_EQ(error_of([&] { db.read_copy_data(kNever); }).state(), sqlstate::kConnectionFailure);
}

TEST_F(Connection, AnErrorInACopyStreamKeepsItsSqlState) {
  db.execute(sql("COPY (SELECT 1 / n FROM generate_series(1, 0, -1) n) TO STDOUT"));
  EXPECT_EQ(db.read_copy_data(kNever), "1\n");
  EXPECT_EQ(error_of([&] { db.read_copy_data(kNever); }).state(), SqlState{"22012"});
}

TEST_F(Connection, ReportsWhyItsBackendEndedAndThenThatItIsLost) {
  EXPECT_EQ(error_of(db, sql("SELECT pg_terminate_backend(pg_backend_pid())")).state(),
            sqlstate::kAdminShutdown);
  EXPECT_EQ(error_of(db, sql("SELECT 1")).state(), sqlstate::kConnectionFailure);
}

TEST_F(Connection, ADatabaseNameIsNeverReadAsAConnectionString) {
  const Error error = error_of([&] { database.server().connect("dbname=postgres"); });
  EXPECT_EQ(error.state(), sqlstate::kCannotConnect);
  EXPECT_THAT(error.message(), HasSubstr(R"(database "dbname=postgres" does not exist)"));
}

TEST_F(Connection, ItsWaiterCanGiveUp) {
  struct Impatient final : pq::Waiter {
    void wait(std::span<const pq::Watch> sockets, Deadline deadline) override {
      if (giving_up) throw Error(sqlstate::kCancelled, "enough");
      pq::plain_waiter().wait(sockets, deadline);
    }
    bool giving_up = false;
  } waiter;
  pq::Connection connection(database.address(), waiter);
  waiter.giving_up = true;
  EXPECT_EQ(error_of(connection, sql("SELECT pg_sleep(1000)")).message(), "enough");
}

TEST(Connecting, ARefusedPasswordIsNotInTheError) {
  const Server server({.hba = "local all all trust\nhost all all 127.0.0.1/32 scram-sha-256"});
  server.connect().execute(sql("ALTER ROLE postgres PASSWORD 'right-one'"));
  pq::Address address = server.address();
  address["host"] = "127.0.0.1";
  address["password"] = "right-one";
  EXPECT_EQ(pq::Connection(address).value<std::string>(sql("SELECT inet_server_addr()")),
            "127.0.0.1");
  address["password"] = "wrong-one";
  const Error error = error_of([&] { const pq::Connection refused(address); });
  EXPECT_EQ(error.state(), sqlstate::kCannotConnect);
  EXPECT_THAT(error.message(), testing::Not(HasSubstr("wrong-one")));
}

TEST(Connecting, ASilentHostIsLeftForTheNextAfterTheTimeout) {
  const Server server;
  const SilentPort silent;
  pq::Address address = server.address();
  address["connect_timeout"] = "1";
  address["host"] = "127.0.0.1,127.0.0.1";
  address["port"] = fmt::format("{},{}", silent.port(), server.port());
  EXPECT_EQ(pq::Connection(address).value<int>(sql("SELECT inet_server_port()")), server.port());
  address["port"] = std::to_string(silent.port());
  address["host"] = "127.0.0.1";
  const auto connect = [&] { const pq::Connection connection(address); };
  EXPECT_THAT(error_of(connect).message(), HasSubstr(address["port"] + " timed out"));
  address["connect_timeout"] = "soon";
  EXPECT_EQ(error_of(connect).state(), sqlstate::kInvalidParameter);
}

TEST(Connecting, ACancelIsGivenUpWhileTheServerIsFrozen) {
  const Server server;
  pq::Connection observer = server.connect();
  pq::Connection waiting = server.connect();
  observer.execute(sql("SELECT pg_advisory_lock(1)"));
  waiting.send(sql("SELECT pg_advisory_lock(1)"));
  wait_until_blocked(observer, waiting.backend());
  const int postmaster = std::stoi(read_file(server.data_directory() / "postmaster.pid"));
  kill(postmaster, SIGSTOP);
  EXPECT_FALSE(pq::cancel(waiting, after(Milliseconds{50})));
  kill(postmaster, SIGCONT);
  EXPECT_EQ(error_of([&] { waiting.finish(); }).state(), sqlstate::kCancelled);
  EXPECT_TRUE(pq::cancel(waiting, kNever));
}

TEST(Connecting, AServerThatIsGoneGivesErrorsOfClass08) {
  Server server;
  pq::Connection connection = server.connect();
  server.crash();
  EXPECT_EQ(error_of(connection, sql("SELECT 1")).state(), sqlstate::kConnectionFailure);
  EXPECT_EQ(error_of([&] { server.connect(); }).state(), sqlstate::kCannotConnect);
}

}  // namespace
}  // namespace cleave::test
