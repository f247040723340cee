// SPDX-License-Identifier: MIT
#include "plan/gantt.hpp"

#include "base/utf8.hpp"

#include <fmt/core.h>
#include <pugixml.hpp>

#include <array>
#include <cmath>
#include <sstream>

namespace hetsched::plan {
namespace {

constexpr double plot_width = 1000;
constexpr double top = 64;
constexpr double letter = 6.8; // a generous width for one, at font size 11
constexpr std::size_t longest_lane_name = 28;
constexpr std::size_t most_bars = 20'000;
constexpr std::size_t most_arrows = 2'000;
constexpr std::array fills{"#8ec1e8", "#f7b977", "#9ad49a", "#f2a0a0", "#c5b0e0", "#d9c29c",
                           "#f4b6dc", "#8fd6d0", "#e3de83", "#b4c0d0", "#c4e39a"};

/// 1, 2 or 5 times a power of ten, for about ten ticks.
double tick_step(double span) {
    const double power = std::pow(10, std::floor(std::log10(span / 10)));
    const double share = span / 10 / power;
    return power * (share <= 1 ? 1 : share <= 2 ? 2 : share <= 5 ? 5 : 10);
}

std::size_t text_width(std::string_view text) {
    return detail::display_width(detail::printable_utf8(text));
}

/// Text that XML allows. If it is wider than `most` letters, it is cut and ends in an ellipsis.
std::string fitted(std::string_view bytes, std::size_t most = std::string_view::npos) {
    std::string text = detail::printable_utf8(bytes);
    if (detail::display_width(text) > most) {
        text.resize(detail::prefix_of_width(text, most > 0 ? most - 1 : 0).size());
        text += "…";
    }
    return text;
}

std::string fixed(double value, int decimals = 1) {
    return fmt::format("{:.{}f}", value, decimals);
}

using Attributes = std::initializer_list<std::pair<const char *, std::string>>;

pugi::xml_node add_element(pugi::xml_node parent, const char *name, Attributes attributes = {}) {
    pugi::xml_node element = parent.append_child(name);
    for (const auto &[key, value] : attributes) {
        element.append_attribute(key) = value.c_str();
    }
    return element;
}

/// Draws one chart as an SVG document.
class Painter {
  public:
    explicit Painter(const Chart &chart)
        : chart_(chart), lane_height_(chart.lanes.size() <= 8    ? 48
                                      : chart.lanes.size() <= 40 ? 26
                                                                 : 14),
          bar_height_(chart.lanes.size() <= 8 ? 28 : lane_height_ * 0.8),
          bottom_(top + lane_height_ * static_cast<double>(chart.lanes.size())) {
        for (const Chart::Lane &lane : chart.lanes) {
            left_ = std::max(left_, 28 + letter * static_cast<double>(std::min(
                                                      text_width(lane.name), longest_lane_name)));
        }
        for (const Chart::Bar &bar : chart.bars) {
            span_ = std::max(span_, bar.finish);
        }
        span_ = span_ > 1e-300 ? span_ : 1;
    }

    std::string paint() && {
        frame();
        lanes();
        axis();
        bars();
        if (chart_.marker) {
            marker(x(chart_.marker->time), top - 4, bottom_);
        }
        for (std::size_t i = 0; i < chart_.arrows.size();
             i += 1 + chart_.arrows.size() / most_arrows) {
            const Chart::Bar &from = chart_.bars.at(chart_.arrows[i].from);
            const Chart::Bar &to = chart_.bars.at(chart_.arrows[i].to);
            arrow_between(from, to);
        }
        legend();
        std::ostringstream out;
        document_.save(out, "", pugi::format_indent | pugi::format_no_declaration);
        return std::move(out).str();
    }

  private:
    pugi::xml_node add(const char *name, Attributes attributes = {}) {
        return add_element(parent_, name, attributes);
    }

    /// The root element, the arrows' head, the background and the titles.
    void frame() {
        const std::string width = fixed(left_ + plot_width + 70, 0);
        const std::string height = fixed(bottom_ + 62, 0);
        parent_ = add("svg", {{"xmlns", "http://www.w3.org/2000/svg"},
                              {"width", width},
                              {"height", height},
                              {"viewBox", fmt::format("0 0 {} {}", width, height)},
                              {"font-family", "sans-serif"},
                              {"font-size", "11"},
                              {"fill", "#222"}});
        const pugi::xml_node head = add_element(add("defs"), "marker",
                                                {{"id", "head"},
                                                 {"viewBox", "0 0 8 8"},
                                                 {"refX", "7"},
                                                 {"refY", "4"},
                                                 {"markerWidth", "5"},
                                                 {"markerHeight", "5"},
                                                 {"orient", "auto"}});
        add_element(head, "path", {{"d", "M0 0L8 4L0 8z"}, {"fill", "#b3261e"}});
        add("rect", {{"width", "100%"}, {"height", "100%"}, {"fill", "white"}});
        add("text", {{"x", "16"}, {"y", "26"}, {"font-size", "16"}, {"font-weight", "bold"}})
            .text() = fitted(chart_.title, 100).c_str();
        add("text", {{"x", "16"}, {"y", "45"}, {"font-size", "12"}, {"fill", "#555"}}).text() =
            fitted(chart_.subtitle, 140).c_str();
    }

    [[nodiscard]] double x(double time) const { return left_ + time / span_ * plot_width; }
    [[nodiscard]] double middle(std::size_t lane) const {
        return top + lane_height_ * (static_cast<double>(lane) + 0.5);
    }

    static std::string vertical(double at, double from, double to) {
        return fmt::format("M{:.1f} {:.1f}V{:.1f}", at, from, to);
    }

    /// `content` has been through fitted().
    void text(double at, double y, const char *anchor, const std::string &content) {
        add("text", {{"x", fixed(at)}, {"y", fixed(y + 4)}, {"text-anchor", anchor}}).text() =
            content.c_str();
    }

    void box(double from, double to, double y, double height, const char *fill,
             double opacity = 1) {
        add("rect", {{"x", fixed(from, 2)},
                     {"y", fixed(y - height / 2)},
                     {"width", fixed(to - from, 2)},
                     {"height", fixed(height)},
                     {"fill", fill},
                     {"opacity", fmt::format("{}", opacity)}});
    }

    void marker(double at, double from, double to) {
        add("path",
            {{"d", vertical(at, from, to)}, {"stroke", "#333"}, {"stroke-dasharray", "4 3"}});
    }

    void arrow(double x1, double y1, double bend, double x2, double y2) {
        const std::string curve = fmt::format("M{:.1f} {:.1f}Q{:.1f} {:.1f} {:.1f} {:.1f}", x1, y1,
                                              (x1 + x2) / 2, (y1 + y2) / 2 + bend, x2, y2);
        add("path", {{"class", "arrow"},
                     {"d", curve},
                     {"fill", "none"},
                     {"stroke", "#b3261e"},
                     {"stroke-width", "1.5"},
                     {"marker-end", "url(#head)"}});
    }

    void arrow_between(const Chart::Bar &from, const Chart::Bar &to) {
        const double edge = (to.lane > from.lane ? 1 : -1) * bar_height_ / 2;
        const bool level = to.lane == from.lane;
        arrow(x(from.finish), middle(from.lane) + edge, level ? edge * 1.2 : 0, x(to.start),
              middle(to.lane) + (level ? edge : -edge));
    }

    void lanes() {
        for (std::size_t lane = 0; lane < chart_.lanes.size(); ++lane) {
            if (lane % 2 == 0) {
                box(left_, left_ + plot_width, middle(lane), lane_height_, "#f5f5f5");
            }
            text(left_ - 10, middle(lane), "end",
                 fitted(chart_.lanes[lane].name, longest_lane_name));
            text(left_ + plot_width + 10, middle(lane), "start",
                 fitted(chart_.lanes[lane].remark, 8));
        }
    }

    void axis() {
        const double step = tick_step(span_);
        for (int tick = 0; tick * step <= span_ * (1 + rounding); ++tick) {
            add("path", {{"d", vertical(x(tick * step), top, bottom_ + 4)}, {"stroke", "#ddd"}});
            text(x(tick * step), bottom_ + 14, "middle",
                 fmt::format("{:.9g}{}", tick * step, fitted(chart_.time_unit)));
        }
    }

    void bar(const Chart::Bar &bar) {
        const double from = x(bar.start);
        const double width = x(bar.finish) - from;
        const double y = middle(bar.lane);
        parent_ = add("g");
        add("title").text() =
            fmt::format("{}: {:.9g} to {:.9g}", fitted(bar.label, 200), bar.start, bar.finish)
                .c_str();
        add("rect", {{"x", fixed(from, 2)},
                     {"y", fixed(y - bar_height_ / 2)},
                     {"width", fixed(std::max(width, 0.2), 2)},
                     {"height", fixed(bar_height_)},
                     {"fill", fills[bar.colour % fills.size()]},
                     {"stroke", "#555"},
                     {"stroke-width", width > 4 ? "0.6" : "0.2"}});
        for (const auto &[start, length] :
             {std::pair(bar.start, bar.lead), {bar.finish - bar.tail, bar.tail}}) {
            if (length > 0) {
                box(x(start), x(start + length), y, bar_height_, "black", 0.3);
                shaded_ = true;
            }
        }
        const auto room = static_cast<std::size_t>(std::max(width - 2, 0.0) / letter);
        if (room >= std::min<std::size_t>(text_width(bar.label), 4)) {
            text(from + width / 2, y, "middle", fitted(bar.label, room));
        }
        parent_ = parent_.parent();
    }

    /// In a crowded chart, thin bars that nearly touch become one grey box.
    void bars() {
        struct Run {
            double from = 0;
            double to = -never;
        };
        const bool crowded = chart_.bars.size() > most_bars;
        const double thin =
            std::max(2.0, plot_width * static_cast<double>(chart_.lanes.size()) / most_bars);
        std::vector<Run> runs(chart_.lanes.size());
        const auto flush = [&](std::size_t lane) {
            if (runs[lane].to >= runs[lane].from) {
                box(runs[lane].from, std::max(runs[lane].to, runs[lane].from + 0.2), middle(lane),
                    bar_height_, "#8794a6");
                merged_ = true;
            }
        };
        for (const Chart::Bar &one : chart_.bars) {
            Run &run = runs.at(one.lane);
            if (!crowded || x(one.finish) - x(one.start) >= thin) {
                bar(one);
                continue;
            }
            if (x(one.start) - run.to >= 0.5) {
                flush(one.lane);
                run.from = x(one.start);
            }
            run.to = x(one.finish);
        }
        for (std::size_t lane = 0; lane < runs.size(); ++lane) {
            flush(lane);
        }
    }

    void legend() {
        const double y = bottom_ + 42;
        double at = left_;
        const auto explain = [&](const std::string &words) {
            text(at + 28, y, "start", fitted(words));
            at += 52 + letter * static_cast<double>(text_width(words));
        };
        if (shaded_) {
            box(at, at + 22, y, 12, fills[0]);
            box(at, at + 22, y, 12, "black", 0.3);
            explain(chart_.shade_means);
        }
        if (merged_) {
            box(at, at + 22, y, 12, "#8794a6");
            explain("too short to tell apart");
        }
        if (!chart_.arrows.empty()) {
            arrow(at, y, 0, at + 22, y);
            explain(chart_.arrow_means +
                    (chart_.arrows.size() >= most_arrows ? " (a sample)" : ""));
        }
        if (chart_.marker) {
            marker(at + 18, y - 8, y + 8);
            explain(chart_.marker->label);
        }
    }

    const Chart &chart_;
    double lane_height_;
    double bar_height_;
    double bottom_;
    double left_ = 40;
    double span_ = 0;
    bool shaded_ = false;
    bool merged_ = false;
    pugi::xml_document document_;
    pugi::xml_node parent_ = document_; ///< of the elements that are added next
};

} // namespace

std::string to_svg(const Chart &chart) {
    return Painter(chart).paint();
}

Chart chart_of(const Workload &workload, const Schedule &schedule, std::string title) {
    Chart chart{.title = std::move(title)};
    const std::vector<double> shares = utilisation(workload, schedule);
    for (UnitId unit = 0; unit < workload.units; ++unit) {
        chart.lanes.push_back(
            {workload.unit_name(unit), fmt::format("{:.0f}%", 100 * shares[unit])});
    }
    std::vector<std::size_t> latest(workload.tasks);
    chart.bars.reserve(schedule.pieces.size());
    for (const Piece &piece : schedule.pieces) {
        if (piece.first != 0 && chart.bars[latest[piece.task]].lane != piece.unit) {
            chart.arrows.push_back({latest[piece.task], chart.bars.size()});
        }
        latest[piece.task] = chart.bars.size();
        const Cost cost = workload.cost(piece.task, piece.unit);
        chart.bars.push_back({piece.unit, piece.start, piece.finish, workload.task_name(piece.task),
                              piece.task, cost.init, cost.fini});
    }
    return chart;
}

} // namespace hetsched::plan
