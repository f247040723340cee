// SPDX-License-Identifier: MIT
// A libnvrtc that compiles kernels for the host, with prelude.cuh, for the driver's double to run.
// The results are kept, by hash, in a folder beside this library.
#include "cuda/double/abi.hpp"
#include "support/files.hpp"
#include "support/process.hpp"

#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace {

using hetsched::support::read_file;
using hetsched::support::Words;
using hetsched::support::write_file;

enum Status { success = 0, invalid_option = 5, compilation = 6 };
constexpr int architectures[] = {75, 80, 90};

struct Program {
    std::string source;
    std::string log{};
    std::string image{};
    bool is_ptx = false;
};

std::string own_folder() {
    Dl_info info{};
    dladdr(architectures, &info);
    const std::string path = info.dli_fname;
    return path.substr(0, path.rfind('/'));
}

bool is_letter(char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

/// Preprocessed CUDA as plain C++, with a description of each kernel.
std::string translate(std::string text) {
    const std::string shared = "__shared__";
    for (std::size_t at = 0; (at = text.find(shared, at)) != std::string::npos;) {
        const auto start = text.find_last_of(";{}", at) + 1;
        const auto end = text.find(';', at);
        const auto declaration = text.substr(start, end - start);
        const bool dynamic = declaration.find("extern ") != std::string::npos;
        if (dynamic) {
            text.insert(end, " asm(\"double_shared\")");
        }
        const bool has_storage = dynamic || declaration.find("static ") != std::string::npos;
        text.replace(at, shared.size(), has_storage ? "" : "static");
    }

    const std::string global = "__global__";
    std::string descriptions;
    for (std::size_t at = 0; (at = text.find(global, at)) != std::string::npos;) {
        text.erase(at, global.size());
        const auto start = text.find_last_of(";{}", at) + 1;
        const auto end = text.find_last_not_of(" \n", text.find('(', at) - 1) + 1;
        auto first = end;
        while (first > at && is_letter(text[first - 1])) {
            --first;
        }
        const auto name = text.substr(first, end - first);
        const bool defined = text[text.find_first_of(";{", end)] == '{';
        if (defined && text.substr(start, at - start).find("template") == std::string::npos) {
            descriptions.append("extern \"C\" const cuda_double::Kernel double_kernel_")
                .append(name)
                .append(" = cuda_double::describe<")
                .append(name)
                .append(">(")
                .append(name)
                .append(");\n");
        }
    }
    return text + '\n' + descriptions;
}

/// False for an option that NVRTC does not have, or that this double does not know.
bool add_option(const std::string &option, Program &program, Words &flags) {
    const auto is = [&](const std::string &name) {
        return option.starts_with(name) || option.starts_with('-' + name);
    };
    if (option.starts_with("-D") || option.starts_with("-U") || option.starts_with("-I") ||
        option.starts_with("-std=")) {
        flags.push_back(option);
    } else if (option.starts_with("--std=")) {
        flags.push_back(option.substr(1));
    } else if (is("-fmad=false")) {
        flags.emplace_back("-ffp-contract=off");
    } else if (is("-arch=") || is("-gpu-architecture=")) {
        program.is_ptx = option.find("compute_") != std::string::npos;
    } else {
        return is("-fmad=") || is("-ftz=") || is("-prec-") || is("-use_fast_math") ||
               is("-default-device") || is("-device-as-default") || is("-restrict") ||
               is("-lineinfo") || is("-diag-suppress") || is("-disable-warnings") || option == "-w";
    }
    return true;
}

Words default_flags() {
    Words flags{"c++",
                "-std=c++17",
                "-O1",
                "-w",
                "-nostdinc",
                "-fno-strict-aliasing",
                "-fno-exceptions",
                "-fPIC",
                "-ffp-contract=fast",
                "-fexpensive-optimizations"};
#ifdef __x86_64__
    if (__builtin_cpu_supports("fma")) {
        flags.emplace_back("-mfma"); // so that a forgotten --fmad=false shows
    }
#endif
    return flags;
}

bool compile(Program &program, const Words &flags) {
    const std::string folder = own_folder();
    std::string key = read_file(folder + "/prelude.cuh") + read_file(folder + "/abi.hpp");
    for (const auto &flag : flags) {
        key += flag + '\n';
    }
    const std::string object =
        folder + "/cache/" + std::to_string(std::hash<std::string>()(key + program.source)) + ".so";
    program.image = cuda_double::image_mark + object;
    if (access(object.c_str(), R_OK) == 0) {
        return true;
    }

    const auto run = [&](const Words &more) {
        Words words = flags;
        words.insert(words.end(), more.begin(), more.end());
        const auto result = hetsched::support::run(words, {}, std::chrono::minutes(5));
        program.log += result.err;
        return result.status == 0;
    };
    const hetsched::support::TempDir scratch;
    const auto source = scratch.file("task.cu");
    const auto plain = scratch.file("task.ii");
    write_file(source, program.source);
    if (!run({"-xc++", "-E", "-P", "-include", folder + "/prelude.cuh", source, "-o", plain})) {
        return false;
    }
    write_file(plain, translate(read_file(plain)));
    mkdir((folder + "/cache").c_str(), 0777);
    const auto fresh = object + '.' + std::to_string(gettid());
    return run({"-shared", "-nostdlib", "-Wl,-Bsymbolic", plain, "-lm", "-lc", "-lgcc", "-o",
                fresh}) &&
           rename(fresh.c_str(), object.c_str()) == 0;
}

int size_of(const std::string &text, std::size_t *size) {
    *size = text.size() + 1;
    return success;
}

int copy(const std::string &text, char *to) {
    std::memcpy(to, text.c_str(), text.size() + 1);
    return success;
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

int nvrtcGetNumSupportedArchs(int *count) {
    *count = std::size(architectures);
    return success;
}

int nvrtcGetSupportedArchs(int *list) {
    std::ranges::copy(architectures, list);
    return success;
}

int nvrtcCreateProgram(void **program, const char *source, const char *, int, const char *const *,
                       const char *const *) {
    *program = new Program{source};
    return success;
}

int nvrtcDestroyProgram(void **program) {
    delete static_cast<Program *>(*program);
    *program = nullptr;
    return success;
}

int nvrtcCompileProgram(void *handle, int count, const char *const *options) {
    auto &program = *static_cast<Program *>(handle);
    Words flags = default_flags();
    for (int i = 0; i < count; ++i) {
        if (!add_option(options[i], program, flags)) {
            program.log = std::string("unrecognized option ") + options[i];
            return invalid_option;
        }
    }
    return compile(program, flags) ? success : compilation;
}

int nvrtcGetProgramLogSize(void *program, std::size_t *size) {
    return size_of(static_cast<Program *>(program)->log, size);
}

int nvrtcGetProgramLog(void *program, char *to) {
    return copy(static_cast<Program *>(program)->log, to);
}

int nvrtcGetPTXSize(void *program, std::size_t *size) {
    return size_of(static_cast<Program *>(program)->image, size);
}

int nvrtcGetPTX(void *program, char *to) {
    return copy(static_cast<Program *>(program)->image, to);
}

int nvrtcGetCUBINSize(void *program, std::size_t *size) {
    *size = 0;
    return static_cast<Program *>(program)->is_ptx ? success : nvrtcGetPTXSize(program, size);
}

int nvrtcGetCUBIN(void *program, char *to) {
    return static_cast<Program *>(program)->is_ptx ? success : nvrtcGetPTX(program, to);
}
}
#pragma GCC visibility pop
