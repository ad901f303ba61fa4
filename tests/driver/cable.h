#pragma once

#include <atomic>
#include <list>
#include <mutex>
#include <thread>

namespace cleave::test {

// Passes TCP connections on to a loopback port, so that a test can cut them with both ends alive.
class Cable {
 public:
  explicit Cable(int server_port);
  Cable(const Cable&) = delete;
  Cable& operator=(const Cable&) = delete;
  ~Cable();

  int port() const { return port_; }
  // Cuts one of the open connections, if there is any.
  void cut_one(std::size_t choice);
  void cut_all();
  // How often, on any connection, the server has begun to answer.
  std::int64_t round_trips() const { return round_trips_; }

 private:
  struct Wire {
    Wire(int from, int to, std::atomic<std::int64_t>& counter);
    Wire(const Wire&) = delete;
    Wire& operator=(const Wire&) = delete;
    ~Wire();
    void cut();
    void carry(int from, int to);

    int client;
    int server;
    std::atomic<bool> open = true;
    std::atomic<bool> asked = false;
    std::atomic<std::int64_t>* round_trips;
    std::thread requests;
    std::thread replies;
  };

  void serve(int server_port);

  int listener_;
  int port_;
  std::atomic<std::int64_t> round_trips_ = 0;
  std::mutex mutex_;
  std::list<Wire> wires_;
  std::thread acceptor_;
};

}  // namespace cleave::test
