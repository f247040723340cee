// SPDX-License-Identifier: MIT
// hetsched-clc: turns a file of OpenCL C into a C++ header and source.
#include "base/spawn.hpp"
#include "base/text.hpp"
#include "calls.hpp"
#include "emit.hpp"
#include "forms.hpp"
#include "options.hpp"
#include "overflow.hpp"
#include "reader.hpp"
#include "stack.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <iostream>
#include <optional>
#include <sstream>

namespace hetsched::clc {
namespace {

using Words = std::vector<std::string>;

constexpr std::string_view constants =
    "__OPENCL_VERSION__=120 __OPENCL_C_VERSION__=120 CL_VERSION_1_0=100 CL_VERSION_1_1=110 "
    "CL_VERSION_1_2=120 __ENDIAN_LITTLE__=1 cl_khr_fp64=1 NULL=0 CHAR_BIT=8 CHAR_MAX=127 "
    "CHAR_MIN=(-128) SCHAR_MAX=127 SCHAR_MIN=(-128) UCHAR_MAX=255 SHRT_MAX=32767 SHRT_MIN=(-32768) "
    "USHRT_MAX=65535 INT_MAX=2147483647 INT_MIN=(-INT_MAX-1) UINT_MAX=0xffffffffU "
    "LONG_MAX=0x7fffffffffffffffL LONG_MIN=(-LONG_MAX-1) ULONG_MAX=0xffffffffffffffffUL "
    "FLT_MAX=0x1.fffffep127f FLT_MIN=0x1p-126f FLT_EPSILON=0x1p-23f MAXFLOAT=FLT_MAX "
    "HUGE_VALF=INFINITY DBL_MAX=0x1.fffffffffffffp1023 DBL_MIN=0x1p-1022 DBL_EPSILON=0x1p-52";

/// Each is also defined with _F, as a float.
constexpr std::string_view real_constants =
    "M_E=2.71828182845904523536 M_LOG2E=1.44269504088896340736 M_LOG10E=0.43429448190325182765 "
    "M_LN2=0.69314718055994530942 M_LN10=2.30258509299404568402 M_PI=3.14159265358979323846 "
    "M_PI_2=1.57079632679489661923 M_PI_4=0.78539816339744830962 M_1_PI=0.31830988618379067154 "
    "M_2_PI=0.63661977236758134308 M_2_SQRTPI=1.12837916709551257390 "
    "M_SQRT2=1.41421356237309504880 M_SQRT1_2=0.70710678118654752440";

Words split_words(std::string_view text) {
    std::istringstream stream{std::string(text)};
    Words found;
    for (std::string word; stream >> word;) {
        found.push_back(word);
    }
    return found;
}

/// Runs a program. Returns its output, or nothing if it cannot be started.
std::optional<std::string> run(std::initializer_list<Words> parts) {
    Words command;
    for (const Words &part : parts) {
        command.insert(command.end(), part.begin(), part.end());
    }
    detail::Captured child =
        detail::capture([&](int pipe) { return detail::spawn(command, {.output = pipe}); });
    if (child.error != 0) {
        return std::nullopt;
    }
    if (!WIFEXITED(child.status)) {
        throw Exit{1, command[0] + " was killed"};
    }
    if (WEXITSTATUS(child.status) != 0) {
        throw Exit{2, ""};
    }
    return std::move(child.output);
}

/// This text is part of a job's identity: if it changed, saved states would be refused.
std::string preprocess(const Options &options) {
    Words defines;
    for (const std::string &constant : split_words(constants)) {
        defines.push_back("-D" + constant);
    }
    for (std::string &constant : split_words(real_constants)) {
        defines.push_back("-D" + constant);
        defines.push_back("-D" + constant.insert(constant.find('='), "_F") + 'f');
    }
    const auto text = run({split_words(options.cxx),
                           split_words("-E -x c -std=c99 -undef -nostdinc -MMD -MP"),
                           {"-MF", options.prefix + ".d", "-MQ", options.prefix + ".cpp"},
                           defines,
                           options.flags,
                           {options.file}});
    if (!text) {
        throw Exit{1, "cannot run " + options.cxx + "; name a C++ compiler with --cxx"};
    }
    return *text;
}

void check_with_clang(const Options &options) {
    if (!options.clang || options.clang == "none") {
        return;
    }
    const auto ran =
        run({split_words(*options.clang),
             split_words("-x cl -cl-std=CL1.2 -target spir64 -fsyntax-only -Wno-everything "
                         "-Werror=incompatible-pointer-types -Werror=int-conversion"),
             options.flags,
             {options.file}});
    if (!ran) {
        throw Exit{1, "cannot run " + *options.clang + "; install it, or give --clang none"};
    }
}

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
    if (options.verbose) {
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
