#pragma once

#include <string>

#include "core/base/clock.h"
#include "tools/feed/position_file.h"
#include "tools/feed/sink.h"

namespace cleave::feed {

// Writes each record's value as a line. A line is delivered once a file has it on disk, or a pipe
// or terminal has taken it.
class LineSink final : public Sink {
 public:
  // In a file, first removes the part of a line that a killed run left at the end.
  // Without a `position_file`, a file gets a hidden one beside it, and any other output one
  // in the user's folder for state.
  LineSink(int descriptor, std::optional<std::filesystem::path> position_file);

  void write(const Record& record) override;
  void send() override;
  bool has_topics() const override { return false; }
  std::optional<Bookmark> recall(const StreamName& stream) override;
  Lsn remember(Lsn position, bool at_once) override;
  bool full() const override;
  Count written() const override { return written_; }
  Count delivered() const override { return delivered_; }
  std::optional<pq::Watch> watch() const override;

 private:
  void mend_last_line();
  bool takes_more() const;
  bool has_lines() const;

  int descriptor_;
  bool is_file_;
  std::optional<std::filesystem::path> position_path_;
  std::optional<PositionFile> position_file_;
  // Moved along, so that the user's next pipe does not take this run for another client.
  std::optional<PositionFile> position_of_pipes_;
  Lsn remembered_;
  Ticker bookmark_{kBookmarkPeriod};
  std::string buffer_;
  Count written_ = 0;
  Count sent_ = 0;
  Count delivered_ = 0;
  Ticker sync_{Milliseconds{50}};
};

}  // namespace cleave::feed
