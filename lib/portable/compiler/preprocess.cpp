// SPDX-License-Identifier: MIT
#include "preprocess.hpp"

#include "base/fd.hpp"
#include "base/spawn.hpp"
#include "base/text.hpp"
#include "source.hpp"

#include <fcntl.h>
#include <sys/wait.h>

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

/// The extensions that every unit has, or that the library stands in for.
constexpr std::string_view extensions =
    "cl_khr_byte_addressable_store cl_khr_global_int32_base_atomics "
    "cl_khr_global_int32_extended_atomics cl_khr_local_int32_base_atomics "
    "cl_khr_local_int32_extended_atomics cl_khr_int64_base_atomics cl_khr_int64_extended_atomics";

/// Macros of OpenCL C, of clang, and of PoCL, whose kernels often rely on its own.
constexpr const char *macros[] = {
    "__kernel_exec(X,T)=__kernel __attribute__((work_group_size_hint(X,1,1),vec_type_hint(T)))",
    "kernel_exec(X,T)=__kernel_exec(X,T)",
    "__has_extension(X)=0",
    "__has_feature(X)=0",
    "cl_khr_int64",
    "__IF_INT64(X)=X",
    "__IF_FP16(X)=",
    "__IF_FP64(X)=X",
    "_CL_ALWAYSINLINE=",
    "_CL_NOINLINE=",
    "_CL_READNONE=",
    "_CL_READONLY=",
    "_CL_OVERLOADABLE=__attribute__((overloadable))",
    "_CL_STATIC_ASSERT(NAME,X)=_Static_assert(X,#NAME)",
};

Words split_words(std::string_view text) {
    std::istringstream stream{std::string(text)};
    Words found;
    for (std::string word; stream >> word;) {
        found.push_back(word);
    }
    return found;
}

detail::Captured capture(std::initializer_list<Words> parts, int errors = -1) {
    Words command;
    for (const Words &part : parts) {
        command.insert(command.end(), part.begin(), part.end());
    }
    return detail::capture(
        [&](int pipe) { return detail::spawn(command, {.output = pipe, .errors = errors}); });
}

/// Runs a program. Returns its output, or nothing if it cannot be started.
std::optional<std::string> run(std::initializer_list<Words> parts) {
    detail::Captured child = capture(parts);
    if (child.error != 0) {
        return std::nullopt;
    }
    if (!WIFEXITED(child.status)) {
        throw Exit{1, parts.begin()->front() + " was killed"};
    }
    if (WEXITSTATUS(child.status) != 0) {
        throw Exit{2, ""};
    }
    return std::move(child.output);
}

bool is_extension_pragma(std::string_view line) {
    const Words words = split_words(line);
    return words.size() > 2 && words[0] == "#pragma" && words[1] == "OPENCL" &&
           words[2] == "EXTENSION";
}

/// The text without the lines that have no effect on the kernels.
std::string code_of(std::string_view text) {
    std::string code;
    while (!text.empty()) {
        const std::string_view line = detail::take_line(text);
        code += line.starts_with("# ") || is_extension_pragma(line) ? "" : line;
    }
    return code;
}

} // namespace

std::string preprocess(const Options &options) {
    Words defines;
    for (const std::string &constant : split_words(constants)) {
        defines.push_back("-D" + constant);
    }
    for (std::string &constant : split_words(real_constants)) {
        defines.push_back("-D" + constant);
        defines.push_back("-D" + constant.insert(constant.find('='), "_F") + 'f');
    }
    Words more{"-Wno-builtin-macro-redefined", "-U__has_extension", "-U__has_feature"};
    for (const std::string &name : split_words(extensions)) {
        more.push_back("-D" + name);
    }
    for (const std::string macro : macros) {
        more.push_back("-D" + macro);
    }
    const Words command = split_words(options.cxx + " -E -x c -std=c99 -undef -nostdinc");
    const auto text =
        run({command,
             {"-MMD", "-MP", "-MF", options.prefix + ".d", "-MQ", options.prefix + ".cpp"},
             defines,
             more,
             options.flags,
             {options.file}});
    if (!text) {
        throw Exit{1, "cannot run " + options.cxx + "; name a C++ compiler with --cxx"};
    }
    if (text->find("EXTENSION") == std::string::npos) {
        return *text;
    }
    // Many files enable an extension only if its macro is defined. That is no part of a job's
    // identity, so that states from releases without those macros are still accepted.
    const Fd nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
    const detail::Captured plain =
        capture({command, defines, options.flags, {options.file}}, nowhere.get());
    return plain.status == 0 && code_of(plain.output) == code_of(*text) ? plain.output : *text;
}

void check_with_clang(const Options &options) {
    if (!options.clang || options.clang == "none") {
        return;
    }
    Words flags;
    for (const std::string macro : macros) {
        flags.push_back("-D" + macro);
    }
    for (const std::string warning : tolerated) {
        flags.push_back("-Wno-" + warning);
    }
    const auto ran =
        run({split_words(*options.clang),
             split_words("-x cl -cl-std=CL1.2 -target spir64 -fsyntax-only -Wno-everything"),
             flags,
             options.flags,
             {options.file}});
    if (!ran) {
        throw Exit{1, "cannot run " + *options.clang + "; install it, or give --clang none"};
    }
}

} // namespace hetsched::clc
