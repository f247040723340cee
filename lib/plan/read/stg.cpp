// SPDX-License-Identifier: MIT
// Kasahara's Standard Task Graphs: the number of tasks, then for each task its number, time, count
// of predecessors, and those. A first and a last task of zero length are not counted in that
// number. In the form with transfer times, each predecessor is followed by one, on a line of their
// own.
#include "plan/read/builder.hpp"

#include <unordered_set>

namespace hetsched::plan::read {
namespace {

using Fields = std::vector<std::string_view>;

/// Takes the fields of the next line that has any. At the end of the text, there are none.
void take_fields(std::string_view &text, Fields &fields) {
    for (fields.clear(); fields.empty() && !text.empty();) {
        std::string_view line = take_line(text);
        for (line = trimmed(line.substr(0, line.find('#'))); !line.empty(); line = trimmed(line)) {
            fields.push_back(line.substr(0, line.find_first_of(" \t;")));
            line.remove_prefix(std::min(fields.back().size() + 1, line.size()));
            fields.resize(fields.size() - (fields.back().empty() ? 1 : 0));
        }
    }
}

/// Takes the line with the number of tasks, after any title.
std::optional<std::size_t> take_header(std::string_view &text, Fields &fields) {
    constexpr int most_titles = 20;
    for (int line = 0; line < most_titles && !text.empty(); ++line) {
        take_fields(text, fields);
        if (!fields.empty() && to_number(fields[0])) {
            return fields.size() == 1 ? to_count(fields[0]) : std::nullopt;
        }
    }
    return std::nullopt;
}

class StgReader {
  public:
    explicit StgReader(Source &source) : source_(source), builder_(source), rest_(source.text) {}

    Workload read() && {
        const std::size_t promised = take_header(rest_, fields_).value_or(0);
        const Place header = fields_.empty() ? nullptr : fields_[0].data();
        for (take_fields(rest_, fields_); !fields_.empty(); take_fields(rest_, fields_)) {
            read_task();
        }
        check_count(header, promised);
        for (const auto &[name, to, transfer] : links_) {
            builder_.add_edge(name.data(), builder_.task(name.data(), plain(name)), to, transfer);
        }
        return std::move(builder_).finish();
    }

  private:
    struct Link {
        std::string_view from;
        TaskId to;
        double transfer;
    };

    /// Whether the last task is the format's own: of no length, and after all others. That of a
    /// file which was cut short is not.
    [[nodiscard]] bool ends_in_dummy() const {
        std::unordered_set<std::string_view> predecessors;
        for (const Link &link : links_) {
            predecessors.insert(plain(link.from));
        }
        return last_time_ == 0 && predecessors.size() + 1 == builder_.workload.task_names.size();
    }

    void check_count(Place header, std::size_t promised) {
        const std::vector<std::string> &names = builder_.workload.task_names;
        if (names.size() >= 2 && names.size() - 2 == promised) {
            return;
        }
        if (names.size() == promised && !names.empty()) {
            if (names.front() != "0" || first_time_ != 0) {
                return; // it has no dummy tasks
            }
            if (ends_in_dummy()) {
                source_.note(header, "this count includes the dummy tasks, the first and the last");
                return;
            }
        }
        source_.fail(header,
                     "this line promises {} tasks, besides a first and a last, but {} follow in "
                     "all; correct it, or complete the file",
                     promised, names.size());
    }

    /// A task's number, without leading zeros.
    [[nodiscard]] std::string_view plain(std::string_view field) const {
        static_cast<void>(count(field, "a task's number"));
        return field.substr(std::min(field.find_first_not_of('0'), field.size() - 1));
    }

    [[nodiscard]] std::size_t count(std::string_view field, const char *what) const {
        const auto value = to_count(field);
        if (!value) {
            source_.fail(field.data(), "{} is {}; give a whole number", what, cite(field));
        }
        return *value;
    }

    [[nodiscard]] double time(std::string_view field, const char *what,
                              std::string_view task) const {
        const auto value = source_.number(field, [&] { return field.data(); });
        return source_.amount(field.data(), value, field,
                              [&] { return fmt::format("{} task {}", what, cite(task)); });
    }

    void read_task() {
        const Place place = fields_[0].data();
        if (fields_.size() < 3) {
            source_.fail(
                place,
                "this row is short; a task has a number, a time and a count of predecessors");
        }
        const std::string_view name = plain(fields_[0]);
        last_time_ = time(fields_[1], "the time of", name);
        const TaskId task = builder_.add_task(place, name, last_time_);
        first_time_ = task == 0 ? last_time_ : first_time_;
        const std::size_t promised = count(fields_[2], "the count of predecessors");
        std::size_t found = fields_.size() - 3;
        for (std::size_t i = 3; i < fields_.size(); ++i) {
            links_.push_back({fields_[i], task, 0});
        }
        for (const bool below = found == 0; below && found < promised; ++found) {
            take_fields(rest_, fields_);
            if (fields_.size() != 2) {
                break;
            }
            links_.push_back({fields_[0], task, time(fields_[1], "a transfer to", name)});
        }
        if (found != promised) {
            source_.fail(
                place,
                "this row is {}: task {} should have {} predecessors but has {}; correct the count",
                found < promised ? "short" : "long", cite(name), promised, found);
        }
    }

    Source &source_;
    Builder builder_;
    std::string_view rest_;
    Fields fields_;
    std::vector<Link> links_;
    double first_time_ = 0;
    double last_time_ = 0;
};

} // namespace

bool looks_like_stg(std::string_view text) {
    Fields fields;
    if (!take_header(text, fields)) {
        return false;
    }
    take_fields(text, fields);
    return fields.size() >= 3 && to_count(fields[0]).value_or(2) <= 1 && to_count(fields[2]);
}

Workload read_stg(Source &source) {
    return StgReader(source).read();
}

} // namespace hetsched::plan::read
