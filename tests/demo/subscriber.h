#pragma once

#include <cstdint>
#include <string>

#include "support/server.h"

namespace cleave::test {

// A second server, without cleave, that follows orders through an ordinary subscription.
class Subscriber {
 public:
  // Returns when it has the table's rows.
  explicit Subscriber(const Server& publisher);

  // Returns when it has applied all that the publisher has committed.
  void catch_up();

  // How many changes of a kind (INSERT, UPDATE, DELETE) it has applied since it had the rows.
  std::int64_t received(const std::string& kind);
  std::int64_t errors();
  Session& session() { return local_; }

 private:
  Server server_;
  pq::Connection local_;
  pq::Connection publisher_;
};

}  // namespace cleave::test
