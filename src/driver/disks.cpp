#include "driver/disks.h"

namespace cleave::driver {
namespace {

// A checkpoint that cannot write its own few files stops the server.
constexpr std::uint64_t kRoomForCheckpoint = std::uint64_t{1} << 20U;

}  // namespace

void set_space_aside(Run& run) {
  for (const NodeId node : run.nodes())
    run.session_on(node).execute(sql("SELECT cleave_internal.set_space_aside(true)"));
}

void release_space(Session& home) {
  home.execute(sql("SELECT cleave_internal.set_space_aside(false)"));
}

void free_kept_wal(Run& run) {
  for (const NodeId node : run.nodes()) {
    try {
      Session& session = run.session_on(node);
      if (session.value<std::uint64_t>(sql("SELECT cleave_internal.free_space({})", run.job())) >=
          kRoomForCheckpoint)
        session.execute(sql("CHECKPOINT"));
    } catch (const Error& error) {
      run.log(fmt::format("leaves the WAL on node {} to a later checkpoint: {}", node.value(),
                          error.message()));
    }
  }
}

}  // namespace cleave::driver
