#include "extension/reshard/control/job_process.h"

#include "core/job/names.h"
#include "driver/driver.h"
#include "extension/catalog/scan.h"
#include "extension/cluster/node/nodes.h"
#include "extension/pg/process/background.h"
#include "extension/pg/process/fault_points.h"
#include "extension/pg/spi.h"
#include "extension/reshard/control/job_limits.h"
#include "extension/reshard/control/login.h"
#include "extension/reshard/control/settings.h"

extern "C" {
#include "access/xact.h"
#include "pgstat.h"
}

namespace cleave::extension {
namespace {

// Not an Error, which the driver would try to recover from.
class JobIsGone final : public std::exception {};

// The driver runs between transactions, where a cancel leaves nothing to roll back. To the job it
// is a fault like any other.
void admit_cancel(const std::function<void()>& work) {
  try {
    work();
  } catch (const ServerError& error) {
    if (error.state() != sqlstate::kCancelled) throw;
    rethrow_as_recovered();
  }
}

class HomeSession final : public Session {
 public:
  Rows query(const Sql& statement) override {
    Rows rows;
    bool wrote = false;
    in_transaction([&] {
      if (!extension_installed()) throw JobIsGone{};
      rows = catalog_session().query(statement);
      wrote = GetTopTransactionIdIfAny() != InvalidTransactionId;
    });
    if (wrote) announce_progress();
    pg_call(pgstat_report_stat, false);
    return rows;
  }
};

class ProcessHost final : public driver::Host {
 public:
  explicit ProcessHost(JobId job) : key_(key_of(job)), login_(job) {}

  void wait(std::span<const pq::Watch> sockets, Deadline deadline) override {
    admit_cancel([&] { latch_waiter().wait(sockets, deadline); });
  }
  Session& home() override { return home_; }
  pq::Address login() override {
    pq::Address address = login_.address();
    in_transaction([&] { address = within_limits(key_.job, address); });
    return address;
  }
  pq::Address login_to(NodeId worker) override {
    pq::Address address;
    in_transaction([&] { address = within_limits(key_.job, address_of(find_node(worker))); });
    return address;
  }
  void drop_login() override { login_.drop_role(); }
  driver::Settings settings(const job::PinnedSettings& pinned) override {
    return job_settings(pinned);
  }
  job::PinnedSettings take_new_settings() override { return extension::take_new_settings(key_); }
  void reach(job::FaultPoint point) override { extension::reach(point); }
  driver::Requests requests() override {
    // A busy driver may not wait for a long time.
    admit_cancel(check_for_interrupts);
    return requests_of(key_);
  }
  void log(const std::string& message) override {
    report(LOG, fmt::format("{} {}", job::application_name(key_.job), message));
  }

 private:
  JobKey key_;
  HomeSession home_;
  SelfLogin login_;
};

}  // namespace

void run_job(JobId job) {
  pg_call(pgstat_report_appname, job::application_name(job).c_str());
  ProcessHost host(job);
  try {
    if (!host.home().query(sql("SELECT FROM cleave_internal.job WHERE job_id = {}", job)).empty()) {
      driver::drive(host, job);
    }
  } catch (const JobIsGone&) {
    host.log("ends, because the extension was dropped");
  }
  forget_job(key_of(job));
}

bool start_job_process(JobKey key) {
  BackgroundWorkerHandle* handle =
      start_process(describe_process("cleave_resume_job", "cleave job", key));
  if (handle != nullptr) pfree(handle);
  return handle != nullptr;
}

}  // namespace cleave::extension

extern "C" PGDLLEXPORT void cleave_resume_job(Datum /*unused*/) {
  using namespace cleave::extension;
  pg_entry([] {
    const auto key = process_argument<JobKey>();
    connect_process(key.database);
    if (claim_job(key)) run_job(key.job);
  });
}
