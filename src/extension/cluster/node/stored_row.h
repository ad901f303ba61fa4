#pragma once

#include "extension/cluster/node/protocol.h"

namespace cleave::extension::remote {

// Precedes a row's values in an answer.
struct RowStamp {
  ItemPointerData place;
  TransactionId creator;
  // Whether the asking transaction made this version.
  bool is_own;

  void write(std::string& out) const {
    put(out, place);
    put(out, creator);
    put(out, is_own);
  }
  static RowStamp read(ByteReader& in) {
    return {get_place(in), get<TransactionId>(in), get<bool>(in)};
  }
};

}  // namespace cleave::extension::remote
