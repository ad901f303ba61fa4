#include "bench/latency_plot.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "bench/loaded_run.h"

namespace cleave::test {
namespace {

constexpr int kLeft = 56;
constexpr int kWidth = 600;
constexpr int kTop = 92;
constexpr int kBottom = 272;
constexpr int kBarWidth = 2;

// The least of 1, 2, 5, 10 and so on that covers the range in five steps.
double step_for(double range) {
  const double power = std::pow(10, std::floor(std::log10(range / 5)));
  for (const int factor : {1, 2, 5}) {
    if (5 * factor * power >= range) return factor * power;
  }
  return 10 * power;
}

std::string label(double x, double y, std::string_view anchor, std::string_view text) {
  return fmt::format("<text x='{:.0f}' y='{:.0f}' text-anchor='{}'>{}</text>\n", x, y, anchor,
                     text);
}

}  // namespace

std::string latency_plot(std::string_view title, std::span<const Call> writes,
                         std::span<const StateChange> states) {
  const auto [first, last] = std::ranges::minmax(writes, {}, &Call::began);
  const double seconds = Seconds{last.began - first.began}.count();
  const auto x_of = [&, origin = first.began](Deadline at) {
    return Seconds{at - origin}.count() / seconds * (kWidth - 1);
  };
  const double step = step_for(milliseconds(longest_of(writes)));
  const auto y_of = [&](double ms) { return kBottom - ms / (5 * step) * (kBottom - kTop); };

  // Middle tones on no background, because a page's theme does not reach into an image.
  std::string svg = fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 720 300' width='720' role='img'"
      " font-family='sans-serif' font-size='12' fill='#767e88'>\n<title>{}</title>\n{}",
      title, label(kLeft, 16, "start", title));
  for (int tick = 0; tick <= 5; ++tick) {
    svg += fmt::format("<path d='M{} {:.0f}h{}' stroke='#767e88' opacity='.3'/>\n", kLeft,
                       y_of(tick * step), kWidth);
    svg += label(kLeft - 6, y_of(tick * step) + 4, "end", fmt::format("{:g} ms", tick * step));
    if (const double at = tick * step_for(seconds); at <= seconds) {
      svg +=
          label(kLeft + at / seconds * kWidth, kBottom + 18, "middle", fmt::format("{:g} s", at));
    }
  }
  // The last states are brief, so their names stand on different lines.
  for (int line = 0; const StateChange& change : states) {
    const double x = kLeft + x_of(change.at);
    const int y = 26 + 15 * (line++ % 4);
    svg += fmt::format("<path d='M{:.0f} {}V{}' stroke='#c9781c' stroke-dasharray='3'/>\n", x, y,
                       kBottom);
    svg += label(x - 4, y + 10, "end", change.state + " &#9656;");
  }

  std::array<Duration, kWidth / kBarWidth> bars{};
  for (const Call& write : writes) {
    Duration& bar = bars.at(static_cast<std::size_t>(x_of(write.began)) / kBarWidth);
    bar = std::max(bar, write.took);
  }
  svg += fmt::format("<path stroke='#2f81f7' stroke-width='{}' d='", kBarWidth);
  for (int x = kLeft + 1; const Duration bar : bars) {
    svg += fmt::format("M{} {}V{:.1f}", x, kBottom, y_of(milliseconds(bar)));
    x += kBarWidth;
  }
  return svg + "'/>\n</svg>\n";
}

}  // namespace cleave::test
