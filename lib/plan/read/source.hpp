// SPDX-License-Identifier: MIT
// What the readers share. A place in a file is a pointer into its text.
#pragma once

#include "base/text.hpp"
#include "plan/read.hpp"

#include <fmt/core.h>

#include <functional>

namespace hetsched::plan::read {

using detail::take_line;
using detail::trimmed;

using Place = const char *; ///< null if there is none

/// What the numbers read so far show about a file's commas.
struct Commas {
    bool decimal = false;   ///< as in 2,5
    bool thousands = false; ///< as in 1,000,000 or 1,000.5
    /// The first numbers like 1,000 and 1.000, with their places.
    std::optional<std::pair<Place, std::string>> ambiguous_comma, ambiguous_point;
};

/// A file that is being read: its text, the options, and the messages about it.
struct Source {
    std::string_view text;
    const std::string &name;
    const Platform &platform;
    std::vector<std::string> notes{};
    bool is_unicode = false; ///< by a byte-order mark or decode(), whatever the text declares
    std::string decoded{};   ///< holds `text` after decode()
    Commas commas{};

    /// Converts `text` to UTF-8 from an encoding that iconv knows. Earlier places become invalid.
    void decode(const char *encoding);

    [[nodiscard]] std::size_t line(Place place) const;

    template <typename... Args>
    [[noreturn]] void fail(Place place, fmt::format_string<Args...> message, Args &&...args) const {
        raise(place, fmt::format(message, std::forward<Args>(args)...));
    }

    template <typename... Args>
    void note(Place place, fmt::format_string<Args...> message, Args &&...args) {
        notes.push_back(located(place, fmt::format(message, std::forward<Args>(args)...)));
    }

    /// `value` as a time or a size. `what` is called only for the message.
    template <typename What>
    double amount(Place place, std::optional<double> value, std::string_view written,
                  What what) const {
        if (!value || !(*value >= 0 && *value <= limits::time)) {
            refuse_amount(place, value, written, what());
        }
        return *value + 0.0; // without the sign of a zero
    }

    /// A number that stands alone, outside a table. What a comma like that of 1,000 means depends
    /// on the file's other numbers, so call check_commas() after the last. `place` is called only
    /// for the first such number.
    std::optional<double> number(std::string_view written, const std::function<Place()> &place);

    /// Fails if the file's numbers have left a comma or a point ambiguous.
    void check_commas() const;

    void check_edges(Place place, std::size_t edges) const;
    void check_size(Place place, std::size_t tasks, std::size_t units) const;

    /// For a file that describes its own units: fails if the options contradict them.
    void check_own_units(std::size_t units) const;

    [[nodiscard]] std::string located(Place place, const std::string &message) const;
    [[noreturn]] void raise(Place place, const std::string &message) const;
    [[noreturn]] void refuse_amount(Place place, std::optional<double> value,
                                    std::string_view written, const std::string &what) const;
    [[noreturn]] void refuse_ambiguous(Place place, std::string_view written) const;
};

std::string lowered(std::string_view text);

/// Ignores the case of `text`. The words are short, and in lower case.
bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words);

/// The whole text as a number. Too large a one is infinite. With `mark` as the decimal mark, the
/// other of point and comma, a space or an apostrophe may group thousands.
std::optional<double> to_number(std::string_view text, char mark = '.');

/// Decimal digits only.
std::optional<std::size_t> to_count(std::string_view text);

/// Ours, or WfCommons'; `format` says which.
Workload read_json(Source &source, std::string &format);
Workload read_dax(Source &source);
Workload read_dot(Source &source);
Workload read_stg(Source &source);
Workload read_matrix(Source &source);

/// Fails, naming the format, for YAML and for text in a code fence.
void refuse_foreign_text(const Source &source);

bool looks_like_dot(std::string_view text);
bool looks_like_stg(std::string_view text);

} // namespace hetsched::plan::read
