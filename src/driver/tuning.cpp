#include "driver/tuning.h"

#include <utility>

namespace cleave::driver {

Tuning::Tuning(Host& host, JobId job)
    : host_(&host), record_(host.home(), job), configured_(host.settings({})) {}

Settings Tuning::now() {
  using Pinned = job::PinnedSettings;
  if (!pinned_) pinned_ = record_.read().pinned;
  const Settings before = std::exchange(configured_, host_->settings({}));
  const Pinned given = host_->take_new_settings();
  Pinned pinned = *pinned_;
  const auto follow = [&](auto pin, auto setting) {
    if (given.*pin || before.*setting != configured_.*setting) pinned.*pin = given.*pin;
  };
  follow(&Pinned::max_workers, &Settings::max_workers);
  follow(&Pinned::max_copy_rate_kb, &Settings::copy_bytes_per_second);
  follow(&Pinned::cutover_lock_timeout_ms, &Settings::cutover_lock_timeout);
  follow(&Pinned::copy_fault_probability, &Settings::copy_fault_probability);
  // No change of the configuration takes back a demand for proof.
  if (given.verify_before_cutover) pinned.verify_before_cutover = given.verify_before_cutover;
  if (std::exchange(*pinned_, pinned) != pinned) record_.pin(pinned);
  return host_->settings(pinned);
}

}  // namespace cleave::driver
