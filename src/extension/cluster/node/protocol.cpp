#include "extension/cluster/node/protocol.h"

namespace cleave::extension::remote {

void Header::write(std::string& out) const {
  put(out, kVersion);
  put(out, operation);
  put(out, internal);
  put(out, shared);
  put(out, role);
  put(out, search_path);
  put<std::uint16_t>(out, limits.size());
  out += limits;
  put(out, synchronous_commit);
  put(out, writes_as);
  put(out, sees_below);
  put(out, snapshot);
  put(out, latest);
  put<std::uint32_t>(out, released.size());
  for (const Handle handle : released) put(out, handle);
}

Header Header::read(ByteReader& in) {
  if (const auto format = get<std::uint8_t>(in); format != kVersion) {
    throw Error(sqlstate::kProtocolViolation, "the request has format {}, and this worker reads {}",
                format, kVersion)
        .with_hint("Install the same release on every node, and restart them.");
  }
  Header header{
      get<Operation>(in),     get<bool>(in),          get<bool>(in),
      std::string{in.text()}, std::string{in.text()}, std::string{in.bytes(get<std::uint16_t>(in))},
      get<std::uint8_t>(in),  get<CommandId>(in),     get<CommandId>(in),
      get<Handle>(in),        get<bool>(in),          {}};
  for (auto left = get<std::uint32_t>(in); left > 0; --left)
    header.released.push_back(get<Handle>(in));
  return header;
}

void put(std::string& out, const ItemPointerData& place) {
  put(out, ItemPointerGetBlockNumberNoCheck(&place));
  put(out, ItemPointerGetOffsetNumberNoCheck(&place));
}

ItemPointerData get_place(ByteReader& in) {
  ItemPointerData place{};
  const auto block = get<BlockNumber>(in);
  BlockIdSet(&place.ip_blkid, block);
  place.ip_posid = get<OffsetNumber>(in);
  return place;
}

}  // namespace cleave::extension::remote
