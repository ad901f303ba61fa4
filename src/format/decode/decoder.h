#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string_view>

#include "change/tuple.h"
#include "format/decode/shape.h"

namespace cleave::sync {

// The state of the Error for a message that cannot be read.
inline constexpr SqlState kUnreadable{"22CL2"};

enum class Format : std::uint8_t { maxwell, debezium };

// What one message does to a table. Tuples have a text, null or unchanged value for each column
// of the shape.
struct Event {
  // The table is emptied, and nothing else is set.
  bool truncates = false;
  // The row with this key goes. Only key columns have values.
  std::optional<change::Tuple> old_key;
  // This row takes the place of any with its key. Its unchanged values are those of the row with
  // old_key if that is set, and otherwise of the row that it replaces.
  std::optional<change::Tuple> row;
};

// Where an event of cleave stream stands among its node's. A repeat has the same.
struct Stamp {
  NodeId node;
  Lsn commit;
  std::uint64_t index = 0;

  auto operator<=>(const Stamp&) const = default;  // NOLINT(modernize-use-nullptr)
};

// A change of key that keeps a large value comes as a delete and an insert, which need each other.
enum class Half : std::uint8_t { none, leaving, arriving };

struct Decoded {
  // Null for a message that changes no mapped table.
  const Shape* table = nullptr;
  Event event;
  // When the source made the change.
  std::optional<std::chrono::sys_time<std::chrono::milliseconds>> time;
  std::optional<Stamp> stamp;
  Half half = Half::none;
};

// How a Debezium connector writes decimals and bytes as strings. Messages do not always tell, and a
// value that could be either is unreadable while this is unstated.
enum class DecimalForm : std::uint8_t { unstated, base64, digits };
enum class BinaryForm : std::uint8_t { unstated, base64, hex };

struct DecoderOptions {
  // As the connector's unavailable.value.placeholder, so "hex:" introduces bytes.
  std::string unavailable_value = "__debezium_unavailable_value";
  DecimalForm decimals = DecimalForm::unstated;
  BinaryForm binaries = BinaryForm::unstated;
};

// For one thread. Sessions that load its values use UTC, ISO dates and the UTF8 client encoding.
class Decoder {
 public:
  virtual ~Decoder() = default;

  // The value is absent in a tombstone. The result is valid until the next call.
  virtual Decoded decode(std::optional<std::string_view> key,
                         std::optional<std::string_view> value) = 0;
};

// By "db.table". A Debezium decoder serves one topic, and so has one. The shapes must outlive it.
using Mappings = std::map<std::string, const Shape*, std::less<>>;

std::unique_ptr<Decoder> make_decoder(Format format, Mappings tables,
                                      const DecoderOptions& options);

}  // namespace cleave::sync
