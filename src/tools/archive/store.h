#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/error.h"

namespace cleave::archive {

// The state of an Error that may pass by itself. The archive is then to be opened anew.
inline constexpr SqlState kStoreAway{"58CL2"};

// Where an archive lies: a folder, or a prefix in a bucket. Paths are relative to it, and what a
// call has written is durable when it returns. The const members may run in several threads.
class Store {
 public:
  // From the names of staged files to their places.
  using Moves = std::map<std::string, std::string>;

  virtual ~Store() = default;

  // As the user's other programs know the path.
  virtual std::string address(const std::string& path) const = 0;

  virtual bool has_file(const std::string& path) const = 0;
  virtual bool has_folder(const std::string& path) const = 0;
  // Their names alone. None for a folder that is not there.
  virtual std::vector<std::string> folders_in(const std::string& path) const = 0;
  // In a folder that is there.
  virtual void make_empty_file(const std::string& path) const = 0;
  // Writes the file unless it is there, and returns what it holds. All callers get the same text.
  virtual std::string write_once(const std::string& path, const std::string& text) const = 0;

  // Makes this process the one owner of the folder `home`, and returns the state that was last
  // saved there. It comes before all below. Throws if the folder has a living owner.
  virtual std::optional<std::string> take(const std::string& home) = 0;
  // All or nothing. Once it has returned, the next owner finds this state or a later one.
  virtual void save_state(const std::string& text) = 0;

  // The name of a new staged file. The caller never gives a number that a saved state has used.
  virtual std::string staged_name(std::uint64_t number) const = 0;
  // Durable only once sealed. One thread may be in here while others call any member but seal().
  virtual void append(const std::string& staged, std::string_view bytes) = 0;
  virtual void seal(const std::vector<std::string>& staged) = 0;
  // Each file appears whole. Those that are no longer staged were moved before.
  virtual void move(const Moves& moves) = 0;
  // Removes what earlier owners have left staged.
  virtual void discard_staged() = 0;
};

// For Store::take.
inline Error owned_elsewhere(const Store& store) {
  return Error(sqlstate::kInUse, "another process is archiving this source to \"{}\"",
               store.address(""))
      .with_hint("Stop it, or choose another --out.");
}

}  // namespace cleave::archive
