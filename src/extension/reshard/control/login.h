#pragma once

#include "core/pq/connection.h"
#include "extension/pg/guard.h"

namespace cleave::extension {

// How a job's process connects to its own server, with no password that a user must set up.
// It tries the server's first superuser, which peer and trust authentication let in. Failing that
// it makes a role for the length of the job, whose random password exists only in this process.
class SelfLogin {
 public:
  explicit SelfLogin(JobId job) : job_(job) {}

  // These two run transactions of their own.
  const pq::Address& address();
  void drop_role();

 private:
  std::optional<pq::Address> try_as(const std::string& user, const std::string& password);
  std::string create_role() const;

  JobId job_;
  std::optional<pq::Address> address_;
  std::string last_failure_;
};

}  // namespace cleave::extension
