#include "bench/figures.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

namespace cleave::test {
namespace {

using Line = std::array<std::string, 6>;

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

std::string summary(const std::vector<double>& values, const std::string& unit, int decimals) {
  if (values.size() == 1) return fmt::format("{:.{}f}{}", values.front(), decimals, unit);
  const auto [lowest, highest] = std::minmax_element(values.begin(), values.end());
  return fmt::format("{1:.{0}f}{2} ({3:.{0}f}-{4:.{0}f})", decimals, median(values), unit, *lowest,
                     *highest);
}

Line line_of(const Figure& row, const std::vector<Figure>& figures) {
  std::vector<double> values;
  std::vector<double> references;
  std::vector<double> ratios;
  for (const Figure& figure : figures) {
    if (figure.name != row.name) continue;
    values.push_back(figure.value);
    references.push_back(figure.reference);
    ratios.push_back(figure.value / figure.reference);
  }
  std::string verdict;
  if (row.target) {
    const double found = median(row.target->relative ? ratios : values);
    const bool met = row.target->at_least ? found >= row.target->limit : found <= row.target->limit;
    verdict =
        fmt::format("at {} {}{}: {}", row.target->at_least ? "least" : "most", row.target->limit,
                    row.target->relative ? "x" : " " + row.unit, met ? "met" : "MISSED");
  }
  const int decimals = median(values) < 100 ? 1 : 0;
  return {row.name,
          summary(values, " " + row.unit, decimals),
          row.reference_name,
          summary(references, " " + row.unit, decimals),
          summary(ratios, "x", 2),
          verdict};
}

}  // namespace

Pair middle_pair(int count, const std::function<double()>& ours,
                 const std::function<double()>& theirs) {
  std::vector<Pair> pairs(count);
  for (bool ours_first = true; Pair & pair : pairs) {
    if (ours_first) pair.ours = ours();
    pair.theirs = theirs();
    if (!ours_first) pair.ours = ours();
    ours_first = !ours_first;
  }
  std::ranges::sort(pairs, {}, [](const Pair& pair) { return pair.ours / pair.theirs; });
  return pairs[count / 2];
}

std::string table_of(const std::vector<Figure>& figures) {
  std::vector<Line> lines{{"Measure", "cleave", "Compared with", "Reference", "Ratio", "Target"},
                          {"---", "---", "---", "---", "---", "---"}};
  std::set<std::string> seen;
  for (const Figure& figure : figures) {
    if (seen.insert(figure.name).second) lines.push_back(line_of(figure, figures));
  }

  std::array<std::size_t, std::tuple_size_v<Line>> widths{};
  for (const Line& line : lines) {
    for (std::size_t at = 0; at < line.size(); ++at)
      widths[at] = std::max(widths[at], line[at].size());
  }
  std::string text;
  for (const Line& line : lines) {
    for (std::size_t at = 0; at < line.size(); ++at)
      text += fmt::format("| {:<{}} ", line[at], widths[at]);
    text += "|\n";
  }
  return text;
}

}  // namespace cleave::test
