// SPDX-License-Identifier: MIT
// hetsched-clc: turns a file of OpenCL C into a C++ header and source.
#include "emit.hpp"

#include <fcntl.h>
#include <getopt.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iostream>
#include <optional>
#include <sstream>

namespace hetsched::clc {
namespace {

using Words = std::vector<std::string>;

constexpr std::string_view usage =
    "usage: hetsched-clc [-I FOLDER]... [-D NAME[=VALUE]]... [-o PREFIX] FILE.cl\n"
    "Writes PREFIX.hpp, PREFIX.cpp and, for make, PREFIX.d. PREFIX is FILE.cl by default.\n"
    "  --cxx COMMAND     the compiler whose preprocessor to use; default $CXX, else c++\n"
    "  --clang COMMAND   also check the file as OpenCL C with this; default clang, if it is\n"
    "                    installed; `none` for no such check\n"
    "  --namespace NAME  for the kernels; default FILE_cl\n";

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

/// Ends the program. An empty message means that another program has given one.
struct Exit {
    int status;
    std::string message;
};

struct Request {
    Names names;
    std::string prefix;
    Words flags; ///< -I and -D
    std::string cxx = "c++";
    std::optional<std::string> clang;
};

Words words(std::string_view text) {
    std::istringstream stream{std::string(text)};
    Words found;
    for (std::string word; stream >> word;) {
        found.push_back(word);
    }
    return found;
}

/// The program's output, or nothing if it is not installed.
std::optional<std::string> run(std::initializer_list<Words> parts) {
    Words command;
    for (const Words &part : parts) {
        command.insert(command.end(), part.begin(), part.end());
    }
    std::vector<char *> argv;
    for (std::string &word : command) {
        argv.push_back(word.data());
    }
    argv.push_back(nullptr);

    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        throw Exit{1, std::string("cannot make a pipe: ") + std::strerror(errno)};
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    pid_t child = 0;
    const int error = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    std::string output;
    char block[4096];
    for (ssize_t size = 0; (size = read(ends[0], block, sizeof block)) > 0;) {
        output.append(block, size);
    }
    close(ends[0]);
    if (error != 0) {
        return std::nullopt;
    }
    int status = 0;
    if (waitpid(child, &status, 0) != child || !WIFEXITED(status)) {
        throw Exit{1, command[0] + " was killed"};
    }
    if (WEXITSTATUS(status) != 0) {
        throw Exit{2, ""};
    }
    return output;
}

std::string preprocess(const Request &request) {
    Words defines;
    for (const std::string &constant : words(constants)) {
        defines.push_back("-D" + constant);
    }
    for (std::string &constant : words(real_constants)) {
        defines.push_back("-D" + constant);
        defines.push_back("-D" + constant.insert(constant.find('='), "_F") + 'f');
    }
    const auto text = run({words(request.cxx),
                           words("-E -x c -std=c99 -undef -nostdinc -MMD -MP"),
                           {"-MF", request.prefix + ".d", "-MQ", request.prefix + ".cpp"},
                           defines,
                           request.flags,
                           {request.names.file}});
    if (!text) {
        throw Exit{1, "cannot run " + request.cxx + "; name a C++ compiler with --cxx"};
    }
    return *text;
}

/// C++ has no address spaces, so only an OpenCL compiler can find a mistake in them.
void check_with_clang(const Request &request) {
    if (request.clang == "none") {
        return;
    }
    const auto ran = run({words(request.clang.value_or("clang")),
                          words("-x cl -cl-std=CL1.2 -target spir64 -fsyntax-only -Wno-everything "
                                "-Werror=incompatible-pointer-types -Werror=int-conversion"),
                          request.flags,
                          {request.names.file}});
    if (!ran && request.clang) {
        throw Exit{1, "cannot run " + *request.clang + "; install it, or give --clang none"};
    }
}

void write(const std::string &path, const std::string &text) {
    if (!(std::ofstream(path) << text << std::flush)) {
        const std::string cause = std::strerror(errno);
        std::remove(path.c_str());
        throw Exit{1, "cannot write " + path + ": " + cause};
    }
}

std::string namespace_for(const std::string &file) {
    std::string name = file.substr(file.rfind('/') + 1);
    std::ranges::replace_if(
        name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
    return std::isalpha(static_cast<unsigned char>(name[0])) != 0 ? name : "cl_" + name;
}

Request read_arguments(int argc, char **argv) {
    const option options[] = {{"cxx", required_argument, nullptr, 'x'},
                              {"clang", required_argument, nullptr, 'c'},
                              {"namespace", required_argument, nullptr, 'n'},
                              {"help", no_argument, nullptr, 'h'},
                              {}};
    Request request;
    if (const char *cxx = std::getenv("CXX"); cxx != nullptr && *cxx != '\0') {
        request.cxx = cxx;
    }
    for (int letter = 0; (letter = getopt_long(argc, argv, "I:D:o:h", options, nullptr)) != -1;) {
        if (letter == 'h') {
            std::cout << usage;
            throw Exit{0, ""};
        }
        if (letter == '?' || words(optarg).empty()) {
            throw Exit{2, "an option is unknown or has no value; see hetsched-clc --help"};
        }
        if (letter == 'I' || letter == 'D') {
            request.flags.push_back(std::string{'-', static_cast<char>(letter)} + optarg);
        } else if (letter == 'c') {
            request.clang = optarg;
        } else {
            (letter == 'o'   ? request.prefix
             : letter == 'x' ? request.cxx
                             : request.names.space) = optarg;
        }
    }
    if (optind + 1 != argc) {
        throw Exit{2, "give one file of OpenCL C; see hetsched-clc --help"};
    }
    request.names.file = argv[optind];
    if (access(argv[optind], R_OK) != 0) {
        throw Exit{2, "cannot read " + request.names.file + ": " + std::strerror(errno)};
    }
    if (request.prefix.empty()) {
        request.prefix = request.names.file;
    }
    if (request.names.space.empty()) {
        request.names.space = namespace_for(request.names.file);
    }
    return request;
}

void translate(const Request &request) {
    const std::string preprocessed = preprocess(request);
    Syntax syntax;
    syntax.source = tokenise(preprocessed);
    check_words(syntax);
    parse(syntax);
    check(syntax);
    const std::string code = emit_code(syntax, request.names, preprocessed);
    check_with_clang(request);
    write(request.prefix + ".hpp", emit_header(syntax, request.names));
    write(request.prefix + ".cpp", code);
}

} // namespace
} // namespace hetsched::clc

int main(int argc, char **argv) try {
    hetsched::clc::translate(hetsched::clc::read_arguments(argc, argv));
} catch (const hetsched::clc::CompileError &refusal) {
    std::cerr << refusal.what() << '\n';
    return 2;
} catch (const hetsched::clc::Exit &exit) {
    if (!exit.message.empty()) {
        std::cerr << "hetsched-clc: " << exit.message << '\n';
    }
    return exit.status;
}
