#include "core/change/message_writer.h"

namespace cleave::change {
namespace {

class Writer {
 public:
  explicit Writer(std::string& out) : out_(out) {}

  void operator()(const Begin& start) { append_number(out_ += 'B', start.commit.value()); }
  void operator()(const Remark& /*remark*/) { out_ += 'M'; }

  void operator()(const Commit& commit) {
    (out_ += 'C').append(sizeof(std::uint8_t) + sizeof(std::uint64_t), '\0');
    append_number(out_, commit.end.value());
  }

  void operator()(const Description& description) {
    begin('R', description.relation);
    out_.append(2, '\0') += description.key.empty() ? 'f' : 'd';
    append_number<std::uint16_t>(out_, description.key.size());
    for (const bool in_key : description.key) {
      (out_ += static_cast<char>(in_key)).append(1 + 2 * sizeof(std::uint32_t), '\0');
    }
  }

  void operator()(const Insert& insert) {
    begin('I', insert.relation);
    tuple('N', insert.row);
  }

  void operator()(const Update& update) {
    begin('U', update.relation);
    if (update.old) tuple('K', *update.old);
    tuple('N', update.row);
  }

  void operator()(const Delete& erase) {
    begin('D', erase.relation);
    tuple('K', erase.old);
  }

  void operator()(const Truncate& truncate) {
    append_number<std::uint32_t>(out_ += 'T', truncate.relations.size());
    out_ += '\0';
    for (const RelationId relation : truncate.relations) append_number(out_, relation.value());
  }

 private:
  void begin(char type, RelationId relation) { append_number(out_ += type, relation.value()); }
  void tuple(char tag, Tuple row) { (out_ += tag) += row.bytes(); }

  std::string& out_;
};

}  // namespace

void write_message(const Message& message, std::string& out) { std::visit(Writer(out), message); }

}  // namespace cleave::change
