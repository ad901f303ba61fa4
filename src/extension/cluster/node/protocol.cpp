#include "extension/cluster/node/protocol.h"

namespace cleave::extension::remote {

namespace {

constexpr std::int64_t kUnknownAge = -1;

void write_moment(std::string& out, const Moment& moment) {
  put(out, moment.xmin);
  put(out, moment.xmax);
  put(out, moment.of_standby);
  put<std::int64_t>(
      out, moment.taken_after ? (Clock::now() - *moment.taken_after).count() : kUnknownAge);
  put<std::uint32_t>(out, moment.running.size());
  for (const TransactionId id : moment.running) put(out, id);
}

Moment read_moment(ByteReader& in) {
  Moment moment{get<std::uint64_t>(in), get<std::uint64_t>(in), {}, get<bool>(in)};
  if (const auto age = get<std::int64_t>(in); age != kUnknownAge) {
    moment.taken_after = Clock::now() - Duration{age};
  }
  for (auto left = get<std::uint32_t>(in); left > 0; --left)
    moment.running.push_back(get<TransactionId>(in));
  return moment;
}

}  // namespace

bool Moment::sees_the_same_as(const Moment& other) const {
  const auto hides_all_of = [](const Moment& one, const Moment& another) {
    return std::ranges::none_of(another.running, [&](TransactionId id) {
      return one.sees(one.xmax +
                      static_cast<std::int32_t>(id - static_cast<TransactionId>(one.xmax)));
    });
  };
  return xmax == other.xmax && hides_all_of(*this, other) && hides_all_of(other, *this);
}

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
  put(out, sent_in);
  put(out, snapshot);
  put(out, access);
  for (const std::uint64_t field :
       {sender.incarnation, sender.transaction, sender.next_transaction, sender.horizon})
    put(out, field);
  put(out, seeing);
  put(out, moment.has_value());
  if (moment) write_moment(out, *moment);
  put<std::uint32_t>(out, released.size());
  for (const Handle handle : released) put(out, handle);
}

Header Header::read(ByteReader& in) {
  if (const auto format = get<std::uint8_t>(in); format != kVersion) {
    throw Error(sqlstate::kProtocolViolation, "the request has format {}, and this worker reads {}",
                format, kVersion)
        .with_hint("Install the same release on every node, and restart them.");
  }
  Header header{get<Operation>(in),
                get<bool>(in),
                get<bool>(in),
                std::string{in.text()},
                std::string{in.text()},
                std::string{in.bytes(get<std::uint16_t>(in))},
                get<std::uint8_t>(in),
                get<CommandId>(in),
                get<CommandId>(in),
                get<CommandId>(in),
                get<Handle>(in),
                get<Access>(in),
                {get<std::uint64_t>(in), get<std::uint64_t>(in), get<std::uint64_t>(in),
                 get<std::uint64_t>(in)},
                get<Seeing>(in),
                {},
                {}};
  if (get<bool>(in)) header.moment = read_moment(in);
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
