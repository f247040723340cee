// SPDX-License-Identifier: MIT
#include "options.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <span>

namespace hetsched::clc {
namespace {

using Setter = std::function<void(const std::string &)>;

/// Adds an option that calls `set` each time that it is given, in the command line's order.
CLI::Option *add_option(CLI::App &app, const std::string &names, const Setter &set) {
    return app.add_option_function(names, set)
        ->trigger_on_parse()
        ->check([](const std::string &value) -> std::string {
            return value.find_first_not_of(" \t\n\v\f\r") == std::string::npos ? "it needs a value"
                                                                               : "";
        });
}

void declare_options(CLI::App &app, Options &options) {
    const auto store = [](auto &field) -> Setter {
        return [&field](const std::string &value) { field = value; };
    };
    const auto pass_on = [&options](const char *flag) -> Setter {
        return
            [&options, flag](const std::string &value) { options.flags.push_back(flag + value); };
    };
    app.add_option("FILE", options.file, "The file of OpenCL C")->required()->type_name("");
    add_option(app, "-I", pass_on("-I"))
        ->type_name("FOLDER")
        ->description("Search this folder for #include; may be repeated");
    add_option(app, "-D", pass_on("-D"))
        ->type_name("NAME[=VALUE]")
        ->description("Define a macro; may be repeated");
    add_option(app, "-o", store(options.prefix))
        ->type_name("PREFIX")
        ->description("The start of the outputs' names; default FILE");
    add_option(app, "--cxx", store(options.cxx))
        ->type_name("COMMAND")
        ->description("The compiler whose preprocessor to use;\ndefault $CXX, else c++");
    add_option(app, "--clang", store(options.clang))
        ->type_name("COMMAND")
        ->description("Also check the file with this clang;\ndefault `none`");
    add_option(app, "--namespace", store(options.space))
        ->type_name("NAME")
        ->description("The C++ namespace for the kernels;\ndefault NAME_cl for the file NAME.cl");
    app.add_flag("-v,--verbose", options.verbose,
                 "Say which form each kernel has on the CPU, and why");
}

Exit usage_error(const std::string &message) {
    return {2, message + "; see hetsched-clc --help"};
}

void parse_arguments(CLI::App &app, int argc, char **argv) {
    // After "--name=", CLI11 would take the next argument as the value.
    for (const std::string word : std::span(argv, argc)) {
        if (word.starts_with("--") && word.find('=') == word.size() - 1) {
            throw usage_error(word + ": it needs a value");
        }
    }
    try {
        app.parse(argc, argv);
    } catch (const CLI::CallForHelp &) {
        std::cout << app.help();
        throw Exit{0, ""};
    } catch (const CLI::ParseError &error) {
        for (const std::string &word : app.remaining()) {
            if (word.starts_with('-') && word != "--") {
                throw usage_error("unknown option " + word);
            }
        }
        const bool about_files = error.get_name() == "RequiredError" || app.remaining_size() != 0;
        throw usage_error(about_files ? "give one file of OpenCL C" : error.what());
    }
}

std::string namespace_for(const std::string &file) {
    std::string name = file.substr(file.rfind('/') + 1);
    std::ranges::replace_if(
        name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
    return std::isalpha(static_cast<unsigned char>(name[0])) != 0 ? name : "cl_" + name;
}

} // namespace

Options parse_options(int argc, char **argv) {
    Options options;
    if (const char *cxx = std::getenv("CXX"); cxx != nullptr && *cxx != '\0') {
        options.cxx = cxx;
    }
    CLI::App app("Writes PREFIX.hpp, PREFIX.cpp and, for make, PREFIX.d.", "hetsched-clc");
    declare_options(app, options);
    parse_arguments(app, argc, argv);
    if (options.prefix.empty()) {
        options.prefix = options.file;
    }
    if (options.space.empty()) {
        options.space = namespace_for(options.file);
    }
    return options;
}

} // namespace hetsched::clc
