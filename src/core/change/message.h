#pragma once

// The messages of pgoutput's protocol, version 1.

#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "core/base/ids.h"
#include "core/base/lsn.h"
#include "core/change/tuple.h"

namespace cleave::change {

struct Begin {
  // The start of the commit record.
  Lsn commit;
};

struct Commit {
  // Just past the commit record.
  Lsn end;
};

struct Description {
  RelationId relation;
  // For each column, whether it is part of the key. Empty when the relation has no key, so that
  // a row is known by all of its values and may have twins.
  std::vector<bool> key;
};

struct Insert {
  RelationId relation;
  Tuple row;
};

struct Update {
  RelationId relation;
  // Absent when the key is the same as in `row`.
  std::optional<Tuple> old;
  Tuple row;
};

struct Delete {
  RelationId relation;
  Tuple old;
};

struct Truncate {
  std::vector<RelationId> relations;
};

// An origin, a type's name or a logical message: nothing that changes rows.
struct Remark {};

using Message = std::variant<Begin, Commit, Description, Insert, Update, Delete, Truncate, Remark>;

// The result points into the bytes. Throws when they are not a message.
Message parse_message(std::string_view bytes);

}  // namespace cleave::change
