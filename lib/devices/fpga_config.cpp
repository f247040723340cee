// SPDX-License-Identifier: MIT
#include "devices/fpga_config.hpp"

#include "base/abi.hpp"
#include "base/text.hpp"
#include "devices/fpga_file.hpp"

#include <hetsched/error.hpp>

#include <charconv>
#include <set>
#include <utility>

namespace hetsched::detail {
namespace {

constexpr const char *system_path = "/etc/hetsched/fpga.conf";
constexpr std::size_t longest_file = 1 << 16;
constexpr std::string_view blanks = " \t";

/// Removes and returns the text before the first of `separators`, and removes that too.
std::string_view take(std::string_view &text, std::string_view separators) {
    const auto before = text.substr(0, text.find_first_of(separators));
    text.remove_prefix(std::min(before.size() + 1, text.size()));
    return before;
}

/// A comment begins with one of `marks`, at the start or after a blank, and outside double quotes.
std::string_view without_comment(std::string_view text, std::string_view marks) {
    bool quoted = false;
    for (std::size_t at = 0; at < text.size(); ++at) {
        quoted = quoted != (text[at] == '"');
        if (!quoted && marks.find(text[at]) != marks.npos &&
            (at == 0 || blanks.find(text[at - 1]) != blanks.npos)) {
            return trimmed(text.substr(0, at));
        }
    }
    return text;
}

std::string_view unquoted(std::string_view value) {
    const bool quoted = (value.starts_with('"') || value.starts_with('\'')) &&
                        value.find(value[0], 1) == value.size() - 1;
    return quoted ? value.substr(1, value.size() - 2) : value;
}

BoardConfig defaults(std::string_view name) {
    BoardConfig board;
    board.name = name;
    board.record = "/run/lock/hetsched-" + board.name + ".image";
    return board;
}

class Parser {
  public:
    explicit Parser(const std::string &path) : config_{path, {}, defaults(simulator_name)} {}

    FpgaConfig parse(std::string_view contents) {
        while (!contents.empty()) {
            ++line_;
            read_line(trimmed(without_byte_order_mark(take_line(contents))));
        }
        end_section();
        return std::move(config_);
    }

  private:
    [[noreturn]] void refuse(const std::string &problem) const {
        throw Error(Errc::usage, config_.path + ':' + std::to_string(line_) + ": " + problem);
    }

    void read_line(std::string_view text) {
        // After a loader, a semicolon is more likely to be meant for a shell, and is refused.
        text = without_comment(text, text.starts_with("loader") ? "#" : "#;");
        if (text.empty()) {
            return;
        }
        if (std::ranges::any_of(text, [](unsigned char c) { return c < ' ' && c != '\t'; })) {
            refuse("this line has a control character; remove it");
        }
        if (text.starts_with('[') && text.ends_with(']')) {
            end_section();
            begin_section(trimmed(text.substr(1, text.size() - 2)));
            return;
        }
        if (text.find('=') == text.npos) {
            refuse("cannot understand " + safely_quoted(text) + "; write [UNIT] or KEY = VALUE");
        }
        const auto key = trimmed(take(text, "="));
        if (board_ == nullptr) {
            refuse(safely_quoted(key) +
                   " belongs to no unit; put a line such as [board0] before it");
        }
        if (!keys_.insert(key).second) {
            refuse(safely_quoted(key) + " is given twice for " + board_->name + "; remove one");
        }
        set(key, unquoted(trimmed(text)));
    }

    void begin_section(std::string_view name) {
        if (!is_plain_name(name, HETSCHED_NAME_LEN - 1) || parse_kind(name)) {
            refuse("a unit cannot be named " + safely_quoted(name) +
                   "; use 1 to 31 letters, digits and \"_-.\" that are not a kind's name");
        }
        if (!sections_.insert(name).second) {
            refuse("there is a section " + safely_quoted(name) +
                   " already; merge them, or rename one");
        }
        board_ = name == simulator_name ? &config_.simulator
                                        : &config_.boards.emplace_back(defaults(name));
        section_line_ = line_;
        keys_.clear();
    }

    void end_section() {
        for (const char *key : {"device", "images", "loader"}) {
            if (board_ != nullptr && board_ != &config_.simulator && !keys_.contains(key)) {
                line_ = section_line_;
                refuse(board_->name + " has no " + key + "; add a line \"" + key + " = ...\"");
            }
        }
        for (const BoardConfig &other : config_.boards) {
            if (&other != board_ && ((other.device == board_->device && other.map == board_->map) ||
                                     other.record == board_->record)) {
                line_ = section_line_;
                refuse(board_->name + " has the device or the record of " + other.name +
                       "; give each board its own");
            }
        }
    }

    void set(std::string_view key, std::string_view value) {
        const bool real = board_ != &config_.simulator;
        if (key == "images") {
            board_->images = absolute(key, value);
            if (value.find("{name}") == value.npos || value.find("{file}") != value.npos) {
                refuse("images needs {name} where an image's name goes, as in "
                       "/lib/firmware/hetsched/{name}.bin");
            }
            check_braces(value);
        } else if (key == "record") {
            board_->record = absolute(key, value);
        } else if (key == "reconfigure" && !real) {
            board_->reconfigure = duration(key, value, 0);
        } else if (key == "device" && real) {
            board_->device = absolute(key, value);
        } else if (key == "loader" && real) {
            board_->loader = command(value);
        } else if (key == "timeout" && real) {
            board_->timeout = duration(key, value, 1);
        } else if (key == "map" && real) {
            board_->map = number(key, value, 0, 4);
        } else if (key == "size" && real) {
            board_->size = number(key, value, 4, 1U << 30);
        } else {
            refuse(board_->name + " has no setting " + safely_quoted(key) + "; use " +
                   (real ? "device, images, loader, map, size, timeout or record"
                         : "images, reconfigure or record"));
        }
    }

    [[nodiscard]] std::string absolute(std::string_view key, std::string_view value) const {
        if (!value.starts_with('/')) {
            refuse(std::string(key) + " cannot be " + safely_quoted(value) +
                   "; give a path that begins with /");
        }
        return std::string(value);
    }

    void check_braces(std::string_view value) const {
        if (expand(value, {}).find_first_of("{}") != std::string::npos) {
            refuse("only {name} and {file} can be in braces; correct " + safely_quoted(value));
        }
    }

    [[nodiscard]] std::vector<std::string> command(std::string_view value) const {
        if (value.find_first_of("\"'`\\$|&;<>#") != value.npos) {
            refuse("no shell runs the loader; put quotes, pipes and the like in a script");
        }
        check_braces(value);
        const bool has_image = value.find('{') != value.npos;
        std::vector<std::string> words{absolute("the loader's program", take(value, blanks))};
        while (!(value = trimmed(value)).empty()) {
            words.emplace_back(take(value, blanks));
        }
        if (!has_image || words[0].find('{') != std::string::npos) {
            refuse("the loader needs {file} or {name} among its arguments, and neither in its "
                   "program; write, for example, /usr/bin/fpgautil -b {file}");
        }
        return words;
    }

    [[nodiscard]] std::uint32_t number(std::string_view key, std::string_view value,
                                       std::uint32_t least, std::uint32_t most) const {
        const bool hex = value.starts_with("0x");
        const char *last = value.data() + value.size();
        std::uint32_t result = 0;
        const auto [end, error] =
            std::from_chars(value.data() + (hex ? 2 : 0), last, result, hex ? 16 : 10);
        if (error != std::errc() || end != last || result < least || result > most) {
            refuse(std::string(key) + " cannot be " + safely_quoted(value) +
                   "; give a number from " + std::to_string(least) + " to " + std::to_string(most));
        }
        return result;
    }

    [[nodiscard]] std::chrono::nanoseconds duration(std::string_view key, std::string_view value,
                                                    double least_ns) const {
        const char *last = value.data() + value.size();
        double amount = -1;
        const char *end = std::from_chars(value.data(), last, amount, std::chars_format::fixed).ptr;
        const std::string_view suffix = trimmed({end, last});
        const double scale = suffix == "s" ? 1e9 : suffix == "ms" ? 1e6 : suffix == "us" ? 1e3 : 0;
        if (scale == 0 || !(amount * scale >= least_ns && amount * scale <= 3600e9)) {
            refuse(std::string(key) + " cannot be " + safely_quoted(value) +
                   "; give a time of at most 3600s with its unit, as in 500us, 300ms or 2s");
        }
        return std::chrono::nanoseconds(static_cast<std::int64_t>(amount * scale));
    }

    FpgaConfig config_;
    BoardConfig *board_ = nullptr;
    std::set<std::string_view> sections_;
    std::set<std::string_view> keys_;
    unsigned line_ = 0;
    unsigned section_line_ = 0;
};

} // namespace

FpgaConfig parse_fpga_config(const std::string &path, std::string_view contents) {
    return Parser(path).parse(contents);
}

FpgaConfig read_fpga_config() {
    const char *chosen = secure_getenv("HETSCHED_FPGA_CONFIG");
    const bool is_chosen = chosen != nullptr && *chosen != '\0';
    const std::string path = is_chosen ? chosen : system_path;

    const File file(path);
    if (!file && errno == ENOENT && !is_chosen) {
        return parse_fpga_config(path, {});
    }
    const auto contents = file.read(longest_file);
    if (!contents) {
        throw Error(Errc::usage, "cannot read " + path + ": " + std::strerror(errno) +
                                     "; make it a readable file of at most 64 KiB");
    }
    // The file names a program that the user will run, so no other user may be able to change it.
    if (file.anyone_can_write() || (file.status.st_uid != 0 && file.status.st_uid != geteuid())) {
        throw Error(Errc::usage, "other users can change " + path +
                                     "; give it to root or to yourself, and `chmod o-w` it");
    }
    return parse_fpga_config(path, *contents);
}

std::string expand(std::string_view pattern, std::string_view name, std::string_view file) {
    std::string result;
    while (!pattern.empty()) {
        const auto next = pattern.substr(0, std::string_view("{name}").size());
        const bool replaced = next == "{name}" || next == "{file}";
        result += !replaced ? next.substr(0, 1) : next == "{name}" ? name : file;
        pattern.remove_prefix(replaced ? next.size() : 1);
    }
    return result;
}

} // namespace hetsched::detail
