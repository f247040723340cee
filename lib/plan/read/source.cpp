// SPDX-License-Identifier: MIT
#include "plan/read/source.hpp"

#include <iconv.h>

#include <charconv>
#include <cmath>

namespace hetsched::plan::read {
namespace {

bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

bool consume(std::string_view &text, std::string_view prefix) {
    const bool there = text.starts_with(prefix);
    text.remove_prefix(there ? prefix.size() : 0);
    return there;
}

std::optional<double> plain_number(std::string_view text) {
    double value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (text.empty() || end != text.data() + text.size()) {
        return std::nullopt;
    }
    if (error == std::errc::result_out_of_range) {
        const bool tiny = text.find("e-") != text.npos || text.find("E-") != text.npos;
        return tiny ? 0 : text.front() == '-' ? -never : never;
    }
    return value;
}

} // namespace

void Source::decode(const char *encoding) {
    std::string utf8(text.size() * 2, '\0'); // enough for UTF-16 and for Latin-1
    char *in = const_cast<char *>(text.data());
    char *out = utf8.data();
    std::size_t in_left = text.size();
    std::size_t out_left = utf8.size();
    iconv_t converter = iconv_open("UTF-8", encoding);
    if (reinterpret_cast<std::intptr_t>(converter) != -1) {
        iconv(converter, &in, &in_left, &out, &out_left);
        iconv_close(converter);
    }
    if (in_left != 0) {
        fail(nullptr, "it cannot be read as {}; save it as UTF-8", encoding);
    }
    utf8.resize(utf8.size() - out_left);
    decoded = std::move(utf8);
    text = decoded;
    is_unicode = true;
}

std::size_t Source::line(Place place) const {
    std::size_t number = 1;
    for (std::string_view rest = text; !rest.empty(); ++number) {
        take_line(rest);
        if (rest.data() > place || rest.empty()) {
            break;
        }
    }
    return number;
}

std::string Source::located(Place place, const std::string &message) const {
    return place != nullptr ? fmt::format("{}:{}: {}", name, line(place), message)
                            : fmt::format("{}: {}", name, message);
}

void Source::raise(Place place, const std::string &message) const {
    throw InputError(located(place, message));
}

void Source::refuse_amount(Place place, std::optional<double> value, std::string_view written,
                           const std::string &what) const {
    if (!value && to_number(written, '.') && to_number(written, ',')) {
        refuse_ambiguous(place, written);
    }
    const char *problem = !value                   ? "not a number"
                          : *value < 0             ? "negative"
                          : !std::isfinite(*value) ? "not finite"
                                                   : "too large";
    fail(place, "{} is {}, which is {}; give a number from 0 to {}", what,
         written.empty() && value ? fmt::format("{}", *value) : cite(written), problem,
         limits::time);
}

void Source::refuse_ambiguous(Place place, std::string_view written) const {
    fail(place,
         "the {} in {} is ambiguous: it may mark decimals or thousands; save the numbers with a "
         "decimal point and no thousands",
         written.find(',') != written.npos ? "comma" : "point", cite(written));
}

std::optional<double> Source::number(std::string_view written,
                                     const std::function<Place()> &place) {
    const auto with_point = to_number(written, '.');
    const bool has_comma = written.find(',') != written.npos;
    if (!has_comma && (commas.ambiguous_point || written.find('.') == written.npos)) {
        return with_point;
    }
    const auto with_comma = to_number(written, ',');
    if (with_point && with_comma) {
        if (auto &first = has_comma ? commas.ambiguous_comma : commas.ambiguous_point; !first) {
            first.emplace(place(), written);
        }
        return has_comma && !commas.thousands ? with_comma : with_point;
    }
    commas.decimal = commas.decimal || with_comma;
    commas.thousands = commas.thousands || (has_comma && with_point);
    return with_point ? with_point : with_comma;
}

void Source::check_commas() const {
    if (commas.ambiguous_comma && commas.decimal == commas.thousands) {
        refuse_ambiguous(commas.ambiguous_comma->first, commas.ambiguous_comma->second);
    }
    if (commas.ambiguous_point && commas.decimal) {
        refuse_ambiguous(commas.ambiguous_point->first, commas.ambiguous_point->second);
    }
}

void Source::check_edges(Place place, std::size_t edges) const {
    if (edges > limits::edges) {
        fail(place, "there are too many edges; the limit is {}", limits::edges);
    }
}

void Source::check_size(Place place, std::size_t tasks, std::size_t units) const {
    if (tasks > limits::tasks || units > limits::units || tasks * units > limits::entries) {
        fail(place,
             "{} tasks on {} units are too many; the limits are {} tasks, {} units, and {} for "
             "their product",
             tasks, units, limits::tasks, limits::units, limits::entries);
    }
}

void Source::check_own_units(std::size_t units) const {
    if (!platform.speeds.empty()) {
        fail(nullptr, "it has a time for each unit already; leave out --speeds");
    }
    if (platform.processors.value_or(units) != units) {
        fail(nullptr, "it has times for {} units, not {}; leave out --processors", units,
             *platform.processors);
    }
}

std::string lowered(std::string_view text) {
    std::string lower(text);
    for (char &c : lower) {
        c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    }
    return lower;
}

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words) {
    return text.size() < 20 && std::ranges::find(words, lowered(text)) != words.end();
}

std::optional<double> to_number(std::string_view text, char mark) {
    if (mark == '.') {
        if (const auto value = plain_number(text)) {
            return value;
        }
    }
    text = trimmed(text);
    std::string plain = consume(text, "-") || consume(text, "\u2212") ? "-" : "";
    if (plain.empty()) {
        consume(text, "+");
    }
    const auto digits = [&] {
        std::size_t count = 0;
        for (; !text.empty() && is_digit(text.front()); text.remove_prefix(1), ++count) {
            plain += text.front();
        }
        return count;
    };
    const bool leading_zero = text.starts_with('0');
    const std::size_t leading = digits();
    while (consume(text, mark == '.' ? "," : ".") || consume(text, " ") || consume(text, "'") ||
           consume(text, "\u00a0") || consume(text, "\u202f")) {
        if (leading == 0 || leading > 3 || leading_zero || digits() != 3) {
            return std::nullopt;
        }
    }
    if (consume(text, {&mark, 1})) {
        plain += '.';
    }
    return plain_number(plain.append(text));
}

std::optional<std::size_t> to_count(std::string_view text) {
    std::size_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    return error == std::errc() && end == text.data() + text.size() ? std::optional(value)
                                                                    : std::nullopt;
}

} // namespace hetsched::plan::read
