// SPDX-License-Identifier: MIT
// What the tests of the workload readers share.
#pragma once

#include "plan/read.hpp"
#include "support/files.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

namespace hetsched::plan::test {

using Names = std::vector<std::string>;
using Times = std::vector<double>;

inline std::string fixture(const std::string &name) {
    return support::read_file("tests/plan/data/" + name);
}

inline std::string replaced(std::string text, std::string_view from, std::string_view to) {
    for (std::size_t at = 0; (at = text.find(from, at)) != text.npos; at += to.size()) {
        text.replace(at, from.size(), to);
    }
    return text;
}

inline std::string repeated(std::string_view text, std::size_t count) {
    return replaced(std::string(count, 'x'), "x", text);
}

/// "a=2,2 b=3,3 | a>b:1", or the error.
inline std::string read(const std::string &text, const Platform &platform = {}) try {
    const Workload workload = read_workload(text, "f", platform).workload;
    validate(workload);
    std::string out;
    for (TaskId task = 0; task < workload.tasks; ++task) {
        out += workload.task_name(task);
        for (UnitId unit = 0; unit < workload.units; ++unit) {
            out += fmt::format("{}{}", unit == 0 ? '=' : ',', workload.time(task, unit));
        }
        out += ' ';
    }
    out += '|';
    for (const auto &[from, to, transfer] : workload.edges) {
        out += fmt::format(" {}>{}:{}", workload.task_name(from), workload.task_name(to), transfer);
    }
    return out;
} catch (const InputError &error) {
    return error.what();
}

inline void refused(const std::string &text, const std::string &place, const std::string &words,
                    const Platform &platform = {}) {
    const std::string said = read(text, platform);
    EXPECT_TRUE(said.starts_with(place + ": ") && said.find(words) != said.npos)
        << "expected " << place << " and " << words << "\ngot " << said.substr(0, 300) << "\nfor "
        << text.substr(0, 300);
}

inline void noted(const std::string &text, const std::string &words,
                  const Platform &platform = {}) {
    const std::string notes = testing::PrintToString(read_workload(text, "f", platform).notes);
    EXPECT_NE(notes.find(words), notes.npos) << notes;
}

inline const Platform two{.processors = 2};

} // namespace hetsched::plan::test
