// SPDX-License-Identifier: MIT
// hetsched-clc: turns a file of OpenCL C into a C++ header and source.
#include "base/text.hpp"
#include "calls.hpp"
#include "emit.hpp"
#include "forms.hpp"
#include "options.hpp"
#include "overflow.hpp"
#include "preprocess.hpp"
#include "reader.hpp"
#include "stack.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>

namespace hetsched::clc {
namespace {

void write_file(const std::string &path, const std::string &text) {
    if (!(std::ofstream(path) << text << std::flush)) {
        const std::string cause = std::strerror(errno);
        std::remove(path.c_str());
        throw Exit{1, "cannot write " + path + ": " + cause};
    }
}

void translate(const Options &options) {
    if (access(options.file.c_str(), R_OK) != 0) {
        throw Exit{2, "cannot read " + options.file + ": " + std::strerror(errno)};
    }
    if (std::error_code ignored; std::filesystem::file_size(options.file, ignored) == 0) {
        throw CompileError({options.file, 1, 1}, "the file is empty, so it defines no kernel");
    }
    const Names names{options.file, options.space};
    const std::string preprocessed = preprocess(options);
    const Source source = prepare(preprocessed);
    Tree tree;
    std::string code;
    run_on_large_stack(
        [&] {
            Reader(source, tree).read();
            follow_calls(tree);
            find_indexes(tree);
            choose_forms(tree);
            code = emit_code(source, tree, names, preprocessed);
        },
        options.file + ": error: something is nested too deeply; divide it into parts\n");
    check_with_clang(options);
    write_file(options.prefix + ".hpp", emit_header(tree, names));
    write_file(options.prefix + ".cpp", code);
    if (tree.kernels.empty()) {
        std::cerr << detail::escape_controls(options.file)
                  << ": warning: the file defines no kernel\n";
    } else if (options.verbose) {
        report_forms(tree, std::cout);
    } else {
        warn_of_threads(tree, std::cerr);
    }
}

} // namespace
} // namespace hetsched::clc

int main(int argc, char **argv) try {
    hetsched::clc::translate(hetsched::clc::parse_options(argc, argv));
} catch (const hetsched::clc::CompileError &refusal) {
    for (std::string_view lines = refusal.what(); !lines.empty();) {
        std::cerr << hetsched::detail::escape_controls(hetsched::detail::take_line(lines)) << '\n';
    }
    return 2;
} catch (const hetsched::clc::Exit &exit) {
    if (!exit.message.empty()) {
        std::cerr << "hetsched-clc: " << hetsched::detail::escape_controls(exit.message) << '\n';
    }
    return exit.status;
}
