#pragma once

#include "extension/pg/tuple/reformat.h"

extern "C" {
#include "utils/relcache.h"
}

namespace cleave::extension {

// What the CDC decoder does with the changes of one relation.
struct Appearance {
  struct AsTable {
    Oid table;
    ColumnOrder order;
    bool from_worker;
  };

  // True for cleave's catalog and for scratch relations.
  bool hidden = false;
  // Set for a shard.
  std::optional<AsTable> shown_as;
};

// Call as the decoder starts, with the publications that the client has asked for.
void show_for(std::vector<std::string> publications);

// The appearance as of the change that is being decoded. Cached, and valid until the next call.
const Appearance& appearance_of(Relation relation);

// Whether any of those publications does.
bool publishes_truncations();

}  // namespace cleave::extension
