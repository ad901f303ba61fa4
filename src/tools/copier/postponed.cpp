#include "tools/copier/postponed.h"

#include <libpq-fe.h>

#include <deque>
#include <memory>

#include "core/pq/copy_in.h"

namespace cleave::copier {
namespace {

constexpr std::int64_t kPartBytes = std::int64_t{8} << 20U;
// What a row costs beside its values.
constexpr int kRowBytes = 128;

constexpr std::string_view kCopyHeader{"PGCOPY\n\377\r\n\0\0\0\0\0\0\0\0\0", 19};
constexpr std::string_view kCopyTrailer = "\377\377";

std::string bytes_of(const std::string& bytea) {
  std::size_t size = 0;
  const std::unique_ptr<unsigned char, decltype(&PQfreemem)> bytes(
      PQunescapeBytea(reinterpret_cast<const unsigned char*>(bytea.c_str()), &size), PQfreemem);
  if (!bytes) throw std::bad_alloc();
  return {bytes.get(), bytes.get() + size};
}

}  // namespace

void Postponed::add(RelationId relation, const std::vector<change::NetChange>& changes) {
  if (std::exchange(empty_, false)) {
    target_.execute(
        sql("CREATE TEMP TABLE cleave_postponed (relation oid, copies int, image bytea)"
            " ON COMMIT DROP"));
  }
  pq::CopyIn copy(target_, waiter_,
                  sql("COPY pg_temp.cleave_postponed FROM STDIN (FORMAT binary)"));
  copy.write(kCopyHeader);
  std::string row;
  for (const change::NetChange& change : changes) {
    const std::string_view image = (change.after ? change.after : change.before)->tuple.bytes();
    row.clear();
    append_number(row, std::uint16_t{3});
    for (const std::uint32_t field :
         {relation.value(), change.after ? change.copies : -change.copies}) {
      append_number(row, std::uint32_t{sizeof(field)});
      append_number(row, field);
    }
    append_number(row, static_cast<std::uint32_t>(image.size()));
    copy.write(row.append(image));
  }
  copy.write(kCopyTrailer);
  copy.finish();
}

void Postponed::forget(RelationId relation) {
  if (empty_) return;
  target_.execute(sql("DELETE FROM pg_temp.cleave_postponed WHERE relation = {}::oid", relation));
}

void Postponed::release(const Apply& apply) {
  if (std::exchange(empty_, true)) return;
  for (const Row& part : target_.query(sql(
           R"(CREATE TEMP TABLE cleave_summed ON COMMIT DROP AS
                  SELECT *, sum(length(image) + {}) OVER (ORDER BY copies > 0, relation
                                                          ROWS UNBOUNDED PRECEDING) / {} AS part
                  FROM (SELECT relation, image, sum(copies) AS copies FROM pg_temp.cleave_postponed
                        GROUP BY 1, 2) net
                  WHERE copies <> 0;
              CREATE INDEX ON pg_temp.cleave_summed (part, relation);
              SELECT DISTINCT part, relation, copies > 0 FROM pg_temp.cleave_summed ORDER BY 3, 1, 2)",
           kRowBytes, kPartBytes))) {
    const auto relation = part.get<RelationId>(1);
    const bool added = part.get<bool>(2);
    std::deque<std::string> images;
    std::vector<change::NetChange> changes;
    for (const Row& row :
         target_.query(sql("SELECT image, abs(copies) FROM pg_temp.cleave_summed"
                           " WHERE (part, relation, copies > 0) = ({}, {}::oid, {})",
                           part.get<std::int64_t>(0), relation, added))) {
      const change::Tuple image{images.emplace_back(bytes_of(row.get<std::string>(0)))};
      changes.push_back({std::nullopt, std::nullopt, row.get<std::uint32_t>(1)});
      (added ? changes.back().after : changes.back().before) = change::Place{relation, image};
    }
    apply(relation, changes);
  }
}

}  // namespace cleave::copier
