#include "tools/archive/spool.h"

namespace cleave::archive {

void Spool::append(const std::string& name, std::string_view bytes) {
  if (!file_) file_.emplace(File::Temporary{});
  file_->write(bytes);
  size_ += bytes.size();
  Pieces& pieces = pieces_[name];
  pieces.emplace((pieces.empty() ? 0 : pieces.rbegin()->first) + bytes.size(), size_);
}

Bucket::Body Spool::body(const std::string& name) const {
  const Pieces& pieces = pieces_.at(name);
  return {pieces.rbegin()->first,
          [this, &pieces](std::uint64_t position, char* into, std::size_t room) {
            const auto [end, end_in_spool] = *pieces.upper_bound(position);
            const std::uint64_t left = end - position;
            return file_->read(end_in_spool - left, into, std::min<std::uint64_t>(room, left));
          }};
}

void Spool::clear() {
  file_.reset();
  size_ = 0;
  pieces_.clear();
}

}  // namespace cleave::archive
