// cleave archive keeps its promises on a real S3 server that has no conditional writes.

#include <gmock/gmock.h>
#include <httplib.h>

#include <csignal>
#include <sstream>

#include "support/mock_kafka.h"
#include "support/s3_server.h"
#include "support/sandbox.h"
#include "support/wait.h"
#include "tools/archive/archive.h"
#include "tools/archive/bucket_store.h"
#include "tools/archive/disk_store.h"

namespace cleave::test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;
using Lines = std::multiset<std::string>;

// 2024-01-01, 00:00 UTC.
constexpr archive::Time kNewYear{1'704'067'200s};
constexpr const char* kOddPrefix = "a b+c%41=é&?#~*'/raw";

Lines lines_below(const fs::path& folder) {
  Lines lines;
  if (!fs::exists(folder)) return lines;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (!entry.is_regular_file()) continue;
    std::istringstream input(read_file(entry));
    for (std::string line; std::getline(input, line);) lines.insert(line);
  }
  return lines;
}

// Passes requests on as they were signed, unless `meddle` answers them itself.
class Relay {
 public:
  using Meddle = std::function<bool(const httplib::Request&, httplib::Response&)>;

  Relay(const std::string& endpoint, const Meddle& meddle) {
    const auto handle = [=](const httplib::Request& request, httplib::Response& response) {
      if (meddle(request, response)) return;
      httplib::Request copy;
      copy.method = request.method;
      copy.path = request.target;
      copy.headers = request.headers;
      copy.body = request.body;
      httplib::Client client(endpoint);
      client.set_url_encode(false);
      const httplib::Result result = client.send(copy);
      response.status = result ? result->status : 502;
      if (result) response.body = result->body;
    };
    server_.Get(".*", handle).Put(".*", handle).Delete(".*", handle);
    server_.set_keep_alive_max_count(1).set_tcp_nodelay(true);
    port_ = server_.bind_to_any_port("127.0.0.1");
    thread_ = std::jthread([this] { server_.listen_after_bind(); });
    wait_until("the relay listens", [&] { return server_.is_running(); });
  }
  ~Relay() { server_.stop(); }

  std::string endpoint() const { return fmt::format("http://127.0.0.1:{}", port_); }

 private:
  httplib::Server server_;
  int port_;
  std::jthread thread_;
};

class ArchiveBucket : public testing::Test {
 protected:
  ArchiveBucket() { setenv("no_proxy", "*", 1); }

  archive::BucketAddress address(const std::string& endpoint) const {
    return {fmt::format("{}/{}", endpoint, S3Server::kBucket),
            S3Server::kBucket,
            prefix + '/',
            "eu-central-1",
            S3Server::kKeyId,
            S3Server::kSecret,
            "to/ken+="};
  }

  archive::Output output(const std::string& endpoint) const {
    return {[at = address(endpoint)] { return archive::bucket_store(at); },
            archive::time_partitioner({.late = 0s})};
  }

  // As a source would: it goes on from the stored position, and has two messages for each day.
  static void store(const archive::Output& to, std::uint64_t count, std::uint64_t per_commit) {
    archive::Archive archive(to, "topics/t", "Kafka");
    std::uint64_t& next = archive.state().positions[{}].major;
    const auto time = [&] { return kNewYear + static_cast<int>(next) * 12h; };
    do {
      for (const auto end = std::min(count, next + per_commit); next < end; ++next) {
        archive.add({"t", {}, static_cast<archive::Offset>(next), std::to_string(next), time()});
      }
      archive.commit(std::vector<archive::Progress>{{{}, 0, time()}});
    } while (next < count);
  }

  fs::path topic() const { return s3.folder() / prefix / "t"; }

  void expect_finished_days_whole(bool all) const {
    for (int day = 0; day < 2; ++day) {
      const fs::path folder = topic() / fmt::format("dt=2024-01-0{}", day + 1);
      if (!all && !fs::exists(folder / "_SUCCESS")) continue;
      EXPECT_TRUE(fs::exists(folder / "_SUCCESS")) << folder;
      EXPECT_EQ(lines_below(folder), (Lines{std::to_string(2 * day), std::to_string(2 * day + 1)}))
          << folder;
    }
    if (all) {
      EXPECT_EQ(lines_below(topic()), (Lines{"0", "1", "2", "3"})) << prefix;
    }
  }

  Command command(const Command& options, const Command& variables = {}) const {
    Command words = s3.environment();
    words.insert(words.end(), variables.begin(), variables.end());
    words.insert(words.end(), {"cleave", "archive", "--out", "s3://logs/" + prefix, "--brokers",
                               kafka.brokers(), "--topic", "_t"});
    words.insert(words.end(), options.begin(), options.end());
    return words;
  }

  void produce(int count) {
    std::vector<KafkaMessage> messages;
    for (int at = 0; at < count; ++at) {
      const archive::Time time = kNewYear + static_cast<int>(sent.size()) * 1h;
      const std::string text = fmt::format(R"({{"ts":{}}})", time.time_since_epoch().count());
      sent.insert(text);
      messages.push_back({.value = text, .partition = at % 2});
    }
    kafka.produce("_t", messages);
  }

  S3Server s3;
  MockKafka kafka;
  std::string prefix = kOddPrefix;
  Lines sent;
};

bool changes_something(const httplib::Request& request) {
  return request.method == "PUT" || request.method == "DELETE";
}

TEST_F(ArchiveBucket, ARunThatEndsBeforeAnyWriteLosesAndRepeatsNothing) {
  std::atomic<int> left = 0;
  const Relay relay(s3.endpoint(), [&](const auto& request, auto& response) {
    response.status = 403;
    return (changes_something(request) ? --left : left.load()) < 0;
  });
  int step = 0;
  for (; left <= 0; ++step) {
    prefix = fmt::format("{}", step);
    left = step;
    try {
      store(output(relay.endpoint()), 4, 3);
    } catch (const Error& error) {
      ASSERT_THAT(error.message(), HasSubstr("403"));
    }
    expect_finished_days_whole(false);
    store(output(s3.endpoint()), 4, 2);
    expect_finished_days_whole(true);
    EXPECT_EQ(lines_below(s3.folder() / prefix / "_cleave/topics/t/staging"), Lines{});
  }
  EXPECT_GT(step, 20);
}

// The request is held up until the next owner is done, as if its sender had been frozen.
TEST_F(ArchiveBucket, AnOustedRunThatGoesOnFromAnyWriteDoesNoHarm) {
  std::atomic<int> left = 0;
  const Relay relay(s3.endpoint(), [&](const auto& request, auto& /*response*/) {
    static std::mutex one_at_a_time;
    const std::scoped_lock lock(one_at_a_time);
    if (changes_something(request) && --left == -1) {
      EXPECT_NO_THROW(store(output(s3.endpoint()), 2, 1));
    }
    return false;
  });
  int ousted = 0;
  for (int step = 0; left <= 0; ++step) {
    prefix = fmt::format("{}", step);
    left = step;
    try {
      store(output(relay.endpoint()), 4, 3);
    } catch (const Error& error) {
      ASSERT_THAT(error.message(), HasSubstr("another process"));
      ++ousted;
    }
    expect_finished_days_whole(false);
    store(output(s3.endpoint()), 4, 2);
    expect_finished_days_whole(true);
  }
  EXPECT_GT(ousted, 10);
}

TEST_F(ArchiveBucket, AnOwnerElsewhereIsWaitedForOnlyIfItIsSilent) {
  const archive::Bucket bucket(address(s3.endpoint()));
  const std::string lease = "home/_run-0000000007.a";
  const auto renew = [&](int count) {
    bucket.put(lease, fmt::format("process 1 1 far {}\n", count));
  };
  renew(0);
  std::jthread owner([&](const std::stop_token& stop) {
    for (int count = 1; !stop.stop_requested(); ++count) renew(count);
  });
  EXPECT_THAT([&] { archive::bucket_store(address(s3.endpoint()))->take("home"); },
              ThrowsMessage<Error>(HasSubstr("another process")));
  owner = {};
  const Deadline began = Clock::now();
  EXPECT_EQ(archive::bucket_store(address(s3.endpoint()), 300ms)->take("home"), std::nullopt);
  EXPECT_GE(Clock::now() - began, 300ms);
}

TEST_F(ArchiveBucket, RepeatsRequestsThatFailInPassing) {
  std::atomic<int> count = 0;
  std::atomic<int> copies = 0;
  // The relay would unescape the source of a copy.
  prefix = "plain";
  const Relay relay(s3.endpoint(), [&](const auto& request, auto& response) {
    const bool copy = request.has_header("x-amz-copy-source");
    if (copy ? ++copies > 1 : ++count % 5 != 0) return false;
    response.status = copy ? 200 : 503;
    response.body = "<Error><Code>SlowDown</Code></Error>";
    return true;
  });
  store(output(relay.endpoint()), 4, 3);
  expect_finished_days_whole(true);
  EXPECT_THAT(
      [&] {
        archive::Archive(output(s3.endpoint()), "slots/s", "").add({"t", {}, 0, "m", {}});
      },
      ThrowsMessage<Error>(HasSubstr("another source")));
}

TEST_F(ArchiveBucket, ReadsLongListsAndUploadsLargeFiles) {
  s3.stop();
  for (int day = 0; day < 1100; ++day) {
    const fs::path folder = s3.folder() / prefix / "many" / fmt::format("d+ {}", day);
    fs::create_directories(folder);
    write_file(folder / "file", "");
  }
  s3.start();
  const std::vector<std::string> listed =
      archive::bucket_store(address(s3.endpoint()))->folders_in("many");
  EXPECT_EQ(std::set(listed.begin(), listed.end()).size(), 1100);
  EXPECT_THAT(listed, testing::Contains("d+ 999"));

  archive::Archive archive(output(s3.endpoint()), "topics/t", "Kafka");
  std::array<std::string, 2> texts;
  for (int at = 0; at < 200; ++at) {
    const std::string line = std::to_string(at) + std::string(100'000 + at, 'x');
    archive.add({"t", {}, at, line, kNewYear + at % 2 * 24h});
    texts.at(at % 2) += line + '\n';
  }
  archive.commit();
  EXPECT_TRUE(read_file(topic() / "dt=2024-01-01/1_0_00000000000000000000") == texts[0]);
  EXPECT_TRUE(read_file(topic() / "dt=2024-01-02/1_0_00000000000000000001") == texts[1]);
}

TEST_F(ArchiveBucket, AnArchiveCanBeCopiedBetweenADiskAndABucket) {
  archive::Output on_disk = output("");
  on_disk.open_store = [&] { return archive::disk_store(s3.folder() / prefix); };
  s3.stop();
  store(on_disk, 1, 1);
  s3.start();
  store(output(s3.endpoint()), 3, 1);
  s3.stop();
  store(on_disk, 4, 1);
  expect_finished_days_whole(true);
}

TEST_F(ArchiveBucket, TheCommandRunsAloneThroughAnOutageAndAKill) {
  const fs::path folder = s3.folder() / prefix / "%5Ft";
  const auto count_files = [&] { return lines_below(folder).size(); };
  produce(30);
  Program run(command({"--interval", "1", "--on-finish", "echo"}));
  wait_until("a day is registered", [&] { return run.output().ends_with("02\n"); });
  EXPECT_THAT(run.output(), HasSubstr(fmt::format("s3://logs/{}/%5Ft/dt=2024-01-01\n", prefix)));
  EXPECT_THAT(Program(command({"--drain"})).finish().errors, HasSubstr("another process"));

  s3.stop();
  produce(30);
  const Outcome away = Program(command({"--drain", "--give-up-after", "1"})).finish();
  EXPECT_EQ(away.status, 1);
  EXPECT_THAT(away.errors, HasSubstr("cannot list"));
  s3.start();
  wait_until("all is stored", [&] { return count_files() == sent.size(); });
  run.signal(SIGKILL);
  EXPECT_THAT(run.finish().errors, HasSubstr("trying again"));

  produce(30);
  output_of(command({"--drain", "--s3-endpoint", s3.endpoint() + '/'}, {"AWS_ENDPOINT_URL=x"}));
  EXPECT_EQ(lines_below(folder), sent);
}

TEST_F(ArchiveBucket, OverHttpsTrustsOnlyTheGivenCertificates) {
  const S3Server secure(/*tls=*/true);
  prefix = "raw";
  produce(5);
  const Command options{"--drain", "--s3-endpoint", secure.endpoint()};
  const Outcome refused = Program(command(options, {"AWS_CA_BUNDLE="})).finish();
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.errors, HasSubstr("AWS_CA_BUNDLE"));
  output_of(command(options, {"AWS_CA_BUNDLE=" + secure.certificate().string()}));
  EXPECT_EQ(lines_below(secure.folder() / prefix / "%5Ft"), sent);
}

TEST_F(ArchiveBucket, RefusalsNameTheCauseAndNoSecret) {
  const auto refusal = [&](const Command& variables, int status) {
    const Outcome outcome = Program(command({"--drain"}, variables)).finish();
    EXPECT_EQ(outcome.status, status) << outcome.errors;
    EXPECT_THAT(outcome.errors, Not(HasSubstr("s3cr3t")));
    return outcome.errors;
  };
  EXPECT_THAT(refusal({"AWS_SECRET_ACCESS_KEY=s3cr3t"}, 1), HasSubstr("SignatureDoesNotMatch"));
  EXPECT_THAT(refusal({"AWS_SECRET_ACCESS_KEY="}, 2), HasSubstr("no credentials"));
  EXPECT_THAT(refusal({"AWS_SESSION_TOKEN=s3cr3t\nx"}, 2), HasSubstr("line break"));
  EXPECT_THAT(refusal({"AWS_ENDPOINT_URL=http://a:s3cr3t@" + s3.endpoint().substr(7)}, 2),
              HasSubstr("without a user"));
  const Relay quoting(s3.endpoint(), [](const auto& request, auto& response) {
    response.status = 400;
    response.body = fmt::format("<Error><Code>ExpiredToken</Code><Message>{}</Message></Error>",
                                request.get_header_value("x-amz-security-token"));
    return true;
  });
  EXPECT_THAT(refusal({"AWS_ENDPOINT_URL=" + quoting.endpoint(), "AWS_SESSION_TOKEN=s3cr3t-2"}, 1),
              HasSubstr("ExpiredToken: [hidden]"));
  s3.stop();
  fs::remove_all(s3.folder());
  s3.start();
  EXPECT_THAT(refusal({}, 1), HasSubstr("Make the bucket"));
}

}  // namespace
}  // namespace cleave::test
