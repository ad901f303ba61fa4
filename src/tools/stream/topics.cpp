#include "tools/stream/topics.h"

#include <algorithm>

#include "tools/feed/table_format.h"

namespace cleave::stream {

Topics::Topics(Session& source, std::string prefix, const std::vector<std::string>& choices,
               bool exclusive)
    : prefix_(std::move(prefix)), exclusive_(exclusive) {
  for (const std::string& choice : choices) {
    const std::size_t equals = choice.rfind('=');
    const std::vector<std::string> parts = source.values<std::string>(
        sql("SELECT unnest(parse_ident({}))::name", Text{choice.substr(0, equals)}));
    if (parts.size() != 2) {
      throw Error(sqlstate::kInvalidParameter, "--table-topic {} does not name SCHEMA.TABLE",
                  choice);
    }
    chosen_[to_sql(QualifiedName{parts[0], parts[1]}).text()] = choice.substr(equals + 1);
  }
}

Topics::Topic Topics::of(const QualifiedName& table) {
  const std::string label = to_sql(table).text();
  if (const auto choice = chosen_.find(label); choice != chosen_.end()) return {choice->second, ""};
  Topic topic{feed::topic_name(fmt::format("{}.{}.{}", prefix_, table.schema, table.name)), label};
  std::string folded = topic.name;
  std::ranges::replace(folded, '.', '_');
  const Topic& first = given_.try_emplace(folded, topic).first->second;
  if (!exclusive_ || first.owner == label) return topic;
  throw Error(sqlstate::kWrongState, R"(tables {} and {} would share the topic "{}")", first.owner,
              label, first.name)
      .with_detail(
          "A topic has an underscore for each character that Kafka does not allow, and "
          "Kafka takes dots and underscores for the same.")
      .with_hint("Give one of them another, with --table-topic '{}=TOPIC'.", label);
}

}  // namespace cleave::stream
