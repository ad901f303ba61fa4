#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "core/change/tuple.h"
#include "tools/format/decode/shape.h"
#include "tools/format/unreadable.h"

namespace cleave::format {

enum class Format : std::uint8_t { maxwell, debezium };

// What one message does to a table. Tuples have a text, null or unchanged value for each column
// of the shape.
struct Event {
  // The table is emptied, and nothing else is set.
  bool truncates = false;
  // Whether the source inserted the row, or read it in a snapshot.
  bool creates = false;
  // The row with this key goes. Only key columns have values.
  std::optional<change::Tuple> old_key{};
  // This row takes the place of any with its key. Its unchanged values are those of the row with
  // old_key if that is set, and otherwise of the row that it replaces.
  std::optional<change::Tuple> row{};
  // Whether a tuple also has binary values, which only the target's rows can settle. In `row`, each
  // is an edit (edit.h) of the earlier value. In `old_key`, it is text that may have been made up,
  // and other columns may then have values that describe the row.
  bool needs_lookup = false;
  // Debezium's connector for PostgreSQL sends a change of key as a delete and an insert with one
  // position. If the insert inherits, its unchanged values are those of the deleted row.
  bool inherits = false;
  // Whether it is such an insert, and was read right after its delete.
  bool arrives = false;
  // Whether it is a delete only by a tombstone.
  bool tombstone = false;
  // A MongoDB id's text may be that of an id of another type. It then looks like "a number", say.
  bool id_is_string = false;
  // That connector's transaction, or zero, and all that it gives of the old row.
  std::uint32_t transaction = 0;
  std::optional<change::Tuple> before{};
  Lsn position{};
  const char* id_look = nullptr;
};

// Where an event of cleave stream stands among its node's. A repeat has the same.
struct Stamp {
  NodeId node;
  Lsn commit;
  std::uint64_t index = 0;
  // Which stream it is of, or zero if the event does not say.
  std::uint64_t stream = 0;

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
  // The new row's fields that match no column.
  std::span<const std::string_view> surplus;
  // The columns that a whole row has no field for, and which are NULL in the event.
  std::span<const std::size_t> absent;
  // Whether the writer is known to name a null, so that no absent column stands for one.
  bool spells_nulls = false;
  // Whether the row is a document, which has only the fields that it needs.
  bool is_document = false;
  // The table that a message of Debezium names, and its schema or else its database.
  std::string_view source_space;
  std::string_view source_table;
  // The "db.table" of a Maxwell row that no mapping names.
  std::string_view unmapped;
  // Whether the message's key is the source's primary key even where old rows are known only by
  // another index, as with Debezium's connector for PostgreSQL.
  bool hides_identity = false;
  // Whether NUL characters, which PostgreSQL's text cannot hold, were left out of the row.
  bool dropped_nul = false;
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
  // The names of the columns in a message's key.
  virtual std::vector<std::string> key_fields(std::string_view /*key*/) { return {}; }
};

// By "db.table". A Debezium decoder serves one topic, and so has one. The shapes must outlive it.
using Mappings = std::map<std::string, const Shape*, std::less<>>;

std::unique_ptr<Decoder> make_decoder(Format format, Mappings tables,
                                      const DecoderOptions& options);

}  // namespace cleave::format
