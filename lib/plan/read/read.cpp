// SPDX-License-Identifier: MIT
#include "plan/read/source.hpp"

#include "base/utf8.hpp"

#include <sys/stat.h>

#include <cstdio>
#include <cstring>
#include <memory>
#include <unordered_set>

namespace hetsched::plan {
namespace {

using namespace std::string_view_literals;

/// The first line that is not blank or a comment, and all that follows.
std::string_view past_comments(std::string_view text) {
    for (text = read::trimmed(text);; text = read::trimmed(text)) {
        if (text.starts_with('#') || text.starts_with("//")) {
            read::take_line(text);
        } else if (text.starts_with("/*") && text.find("*/", 2) != text.npos) {
            text.remove_prefix(text.find("*/", 2) + 2);
        } else {
            return text;
        }
    }
}

/// A bracket alone is not enough, since a table's title may begin with one.
bool looks_like_json(std::string_view text) {
    const std::string_view next = read::trimmed(text.substr(text.empty() ? 0 : 1));
    return text.starts_with('{') ||
           (text.starts_with('[') && (next.empty() || "[{\"]"sv.find(next.front()) != next.npos));
}

/// Makes the names valid UTF-8, as JSON and SVG need, and keeps them distinct. The readers compare
/// names as bytes, so this cannot change the plan.
void spell_out_invalid_bytes(read::Source &source, Workload &workload) {
    const auto is_valid = [](const std::string &name) { return detail::utf8_prefix(name) == name; };
    if (std::ranges::all_of(workload.task_names, is_valid) &&
        std::ranges::all_of(workload.unit_names, is_valid)) {
        return;
    }
    const read::Place place = source.text.data() + detail::utf8_prefix(source.text).size();
    for (auto *names : {&workload.task_names, &workload.unit_names}) {
        std::unordered_set<std::string> taken(names->begin(), names->end());
        for (std::string &name : *names) {
            if (is_valid(name)) {
                continue;
            }
            name = detail::valid_utf8(name);
            if (!taken.insert(name).second) {
                source.fail(place,
                            "this is not UTF-8, and two names would both be shown as {}; save the "
                            "file as UTF-8",
                            cite(name));
            }
        }
    }
    source.note(place, "this is not UTF-8, so names show such bytes as in \\xe9; save the file as "
                       "UTF-8 to see the letters");
}

Input read_any(read::Source &source) {
    if (const std::size_t at = source.text.find('\0'); at != source.text.npos) {
        source.fail(&source.text[at], "this is not text; unpack it, or save a spreadsheet as CSV");
    }
    const std::string_view start = past_comments(source.text);
    if (start.empty()) {
        source.fail(nullptr, "it is empty; give a graph or a matrix of times");
    }
    Input input;
    if (looks_like_json(start)) {
        input.workload = read::read_json(source, input.format);
    } else if (start.starts_with('<')) {
        input = {read::read_dax(source), "Pegasus DAX", {}};
    } else if (read::looks_like_dot(start)) {
        input = {read::read_dot(source), "DOT", {}};
    } else {
        read::refuse_foreign_text(source);
        input = read::looks_like_stg(start) ? Input{read::read_stg(source), "STG", {}}
                                            : Input{read::read_matrix(source), "matrix", {}};
    }
    source.check_commas();
    spell_out_invalid_bytes(source, input.workload);
    input.notes = std::move(source.notes);
    return input;
}

} // namespace

Input read_workload(std::string_view text, const std::string &name, const Platform &platform) {
    read::Source source{text, name, platform};
    // Spreadsheets call UTF-16 "Unicode text", and PowerShell's > writes it.
    const bool utf16 = text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff");
    source.is_unicode = text.starts_with("\ufeff");
    if (utf16) {
        source.decode("UTF-16");
    }
    if (source.text.size() > limits::bytes) {
        source.fail(nullptr, "it is over the limit of 2 GiB; plan it in parts");
    }
    source.text = detail::without_byte_order_mark(source.text);
    Input input = read_any(source);
    if (source.commas.ambiguous_comma && source.commas.thousands) {
        // Commas were taken for decimal marks until a later number showed that they are not.
        source.notes.clear();
        input = read_any(source);
    }
    return input;
}

Input read_workload_file(const std::string &path, const Platform &platform) {
    const std::string name = path == "-" ? "standard input" : path;
    const std::unique_ptr<FILE, int (*)(FILE *)> opened(
        path == "-" ? nullptr : std::fopen(path.c_str(), "rbe"), std::fclose);
    FILE *file = path == "-" ? stdin : opened.get();
    std::string text;
    if (file != nullptr) {
        std::string chunk(1 << 16, '\0');
        if (struct stat status{}; fstat(fileno(file), &status) == 0) {
            text.reserve(std::min<std::size_t>(status.st_size, limits::bytes + chunk.size()));
        }
        const auto refused = [&] { return text.starts_with('\0') || text.size() > limits::bytes; };
        while (!refused() && std::feof(file) == 0 && std::ferror(file) == 0) {
            text.append(chunk, 0, std::fread(chunk.data(), 1, chunk.size(), file));
        }
    }
    if (file == nullptr || std::ferror(file) != 0) {
        throw InputError(fmt::format("{}: cannot read it: {}; name a workload file, or - for "
                                     "standard input",
                                     name, std::strerror(errno)));
    }
    return read_workload(text, name, platform);
}

} // namespace hetsched::plan
