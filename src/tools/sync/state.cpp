#include "tools/sync/state.h"

#include <array>
#include <ctime>

#include "tools/format/json.h"

namespace cleave::sync {
namespace {

using format::json_string;

struct Metric {
  std::string_view name;
  std::string_view help;
  double (*value)(const PipelineState&);
};

double seconds(Milliseconds span) { return std::chrono::duration<double>(span).count(); }

template <std::int64_t PipelineState::*Member>
double counted(const PipelineState& state) {
  return static_cast<double>(state.*Member);
}

constexpr Metric kMetrics[] = {
    {"up", "1 unless the pipeline has stopped, or cannot reach a server.",
     [](const PipelineState& state) { return state.trouble() ? 0.0 : 1.0; }},
    {"messages_total", "Messages committed.", counted<&PipelineState::messages>},
    {"batches_total", "Transactions committed.", counted<&PipelineState::batches>},
    {"dead_letters_total", "Messages set aside.", counted<&PipelineState::dead_letters>},
    {"retries_total", "Loads that were tried again.", counted<&PipelineState::retries>},
    {"delay_seconds", "From the last loaded change to its commit in the target.",
     [](const PipelineState& state) { return seconds(state.delay); }},
    {"latest_timestamp_seconds", "The source's time of the last loaded change.",
     [](const PipelineState& state) { return seconds(state.latest.time_since_epoch()); }}};

std::string iso_time(std::chrono::sys_time<Milliseconds> time) {
  const auto whole = std::chrono::floor<std::chrono::seconds>(time);
  const std::time_t since_epoch = whole.time_since_epoch().count();
  std::tm parts{};
  gmtime_r(&since_epoch, &parts);
  std::array<char, 64> text{};
  std::strftime(text.data(), text.size(), "%FT%T", &parts);
  return fmt::format("{}.{:03}Z", text.data(), (time - whole).count());
}

// An object or an array. JSON's strings hold no line break, so each one here is for indenting.
std::string enclosed(std::string_view brackets, const std::vector<std::string>& parts,
                     bool pretty) {
  std::string out(1, brackets.front());
  for (const std::string& part : parts) {
    if (&part != &parts.front()) out += ',';
    if (pretty) out += "\n  ";
    for (const char letter : part) out += letter == '\n' ? "\n  " : std::string(1, letter);
  }
  if (pretty && !parts.empty()) out += '\n';
  return out + brackets.back();
}

std::string member(std::string_view name, const std::string& value, bool pretty) {
  return fmt::format("\"{}\":{}{}", name, pretty ? " " : "", value);
}

std::string pipeline_json(const std::string& name, const PipelineState& state, bool pretty) {
  std::vector members{member("name", json_string(name), pretty),
                      member("latest", json_string(iso_time(state.latest)), pretty),
                      member("delay", fmt::format("{:.3f}", seconds(state.delay)), pretty),
                      member("state", json_string(state.trouble() ? "ERROR" : "NORMAL"), pretty)};
  if (state.trouble())
    members.push_back(member("error", json_string(properties::as_utf8(*state.trouble())), pretty));
  return enclosed("{}", members, pretty);
}

}  // namespace

StateBoard::StateBoard(const Config& config) {
  for (const SourceConfig& source : config.sources) sources_[source.name].format = source.format;
}

void StateBoard::update(const std::string& source, const std::string& pipeline,
                        const std::function<void(PipelineState&)>& change) {
  const std::scoped_lock lock(mutex_);
  change(sources_.at(source).pipelines[pipeline]);
}

void StateBoard::set_outage(const std::string& source, std::optional<std::string> cause) {
  const std::scoped_lock lock(mutex_);
  sources_.at(source).outage = std::move(cause);
}

// A source that has never reached its brokers has no pipeline, and shows under its own name.
std::map<std::string, PipelineState> StateBoard::Source::shown(const std::string& name) const {
  std::map<std::string, PipelineState> states = pipelines;
  if (!outage) return states;
  if (states.empty()) states[name];
  for (auto& [pipeline, state] : states) state.outage = outage;
  return states;
}

void StateBoard::remove(const std::string& source, const std::string& pipeline) {
  const std::scoped_lock lock(mutex_);
  sources_.at(source).pipelines.erase(pipeline);
}

std::optional<std::string> StateBoard::json(const std::optional<std::string>& source,
                                            bool pretty) const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> objects;
  for (const auto& [name, each] : sources_) {
    if (source && name != *source) continue;
    std::vector<std::string> pipelines;
    for (const auto& [pipeline, state] : each.shown(name)) {
      pipelines.push_back(pipeline_json(pipeline, state, pretty));
    }
    const std::string type = each.format == Format::maxwell ? "MAXWELL" : "DEBEZIUM";
    objects.push_back(enclosed("{}",
                               {member("source_name", json_string(name), pretty),
                                member("type", json_string(type), pretty),
                                member("pipelines", enclosed("[]", pipelines, pretty), pretty)},
                               pretty));
  }
  if (!source) return enclosed("[]", objects, pretty);
  return objects.empty() ? std::nullopt : std::optional{objects.front()};
}

std::string StateBoard::metrics() const {
  const std::scoped_lock lock(mutex_);
  std::string out;
  for (const Metric& metric : kMetrics) {
    out += fmt::format("# HELP cleave_sync_{0} {1}\n# TYPE cleave_sync_{0} {2}\n", metric.name,
                       metric.help, metric.name.ends_with("_total") ? "counter" : "gauge");
    for (const auto& [source, each] : sources_) {
      for (const auto& [pipeline, state] : each.shown(source)) {
        out += fmt::format("cleave_sync_{}{{source={},pipeline={}}} {}\n", metric.name,
                           json_string(source), json_string(pipeline), metric.value(state));
      }
    }
  }
  return out;
}

std::vector<std::string> StateBoard::report() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> lines;
  for (const auto& [source, each] : sources_) {
    for (const auto& [pipeline, state] : each.shown(source)) {
      lines.push_back(
          fmt::format("{} {}: {}, {} messages in {} batches, {} dead letters, delay {} s", source,
                      pipeline, state.trouble() ? "ERROR" : "NORMAL", state.messages, state.batches,
                      state.dead_letters, seconds(state.delay)));
    }
  }
  return lines;
}

int StateBoard::stopped() const {
  const std::scoped_lock lock(mutex_);
  int count = 0;
  for (const auto& [source, each] : sources_) {
    for (const auto& [pipeline, state] : each.pipelines) count += state.error ? 1 : 0;
  }
  return count;
}

}  // namespace cleave::sync
