// SPDX-License-Identifier: MIT
#include "plan/read/source.hpp"

#include <iconv.h>
#include <sys/stat.h>

#include <cstdio>
#include <cstring>
#include <memory>

namespace hetsched::plan {
namespace {

using namespace std::string_view_literals;

/// Spreadsheets call UTF-16 "Unicode text", and PowerShell redirects to it.
std::string from_utf16(const read::Source &source) {
    std::string utf8(source.text.size() * 2, '\0');
    char *in = const_cast<char *>(source.text.data());
    char *out = utf8.data();
    std::size_t in_left = source.text.size();
    std::size_t out_left = utf8.size();
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (reinterpret_cast<std::intptr_t>(converter) != -1) {
        iconv(converter, &in, &in_left, &out, &out_left);
        iconv_close(converter);
    }
    if (in_left != 0) {
        source.fail(nullptr, "it cannot be read as UTF-16; save it as UTF-8");
    }
    utf8.resize(utf8.size() - out_left);
    return utf8;
}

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

/// A table's title may begin with a bracket too.
bool looks_like_json(std::string_view text) {
    const std::string_view next = read::trimmed(text.substr(text.empty() ? 0 : 1));
    return text.starts_with('{') ||
           (text.starts_with('[') && (next.empty() || "[{\"]"sv.find(next.front()) != next.npos));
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
    } else if (read::looks_like_stg(start)) {
        input = {read::read_stg(source), "STG", {}};
    } else {
        input = {read::read_matrix(source), "matrix", {}};
    }
    input.notes = std::move(source.notes);
    return input;
}

} // namespace

Input read_workload(std::string_view text, const std::string &name, const Platform &platform) {
    read::Source source{text, name, platform};
    std::string converted;
    if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
        converted = from_utf16(source);
        source.text = converted;
    }
    if (source.text.size() > limits::bytes) {
        source.fail(nullptr, "it is over the limit of 2 GiB; plan it in parts");
    }
    while (source.text.starts_with("\ufeff")) {
        source.text.remove_prefix("\ufeff"sv.size());
    }
    return read_any(source);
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
