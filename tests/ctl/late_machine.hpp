// SPDX-License-Identifier: MIT
// A machine whose card, users and groups come late, through the doubles in double/.
#pragma once

#include "ctl/fixture.hpp"

#include <cstdio>

namespace hetsched::ctl::test {

class LateMachine : public WithHost {
  protected:
    /// Gives a user or a group its id, or says what cuInit() does if the name is "cuda".
    void set(const std::string &name, const std::string &value) const {
        write_file(machine.file("next"), value);
        std::rename(machine.file("next").c_str(), machine.file(name).c_str());
    }

    Result ctl(Words arguments) const {
        arguments.insert(arguments.begin(), program("hetsched-ctl"));
        return run(arguments, options);
    }

    /// Its output on one line, since it wraps its sentences.
    [[nodiscard]] std::string doctor() const {
        std::string line;
        for (const char c : ctl({"doctor"}).out) {
            if (std::isspace(c) == 0 || !line.ends_with(' ')) {
                line += std::isspace(c) != 0 ? ' ' : c;
            }
        }
        return line;
    }

    [[nodiscard]] json status() const { return json::parse(ctl({"status", "--json"}).out); }

    [[nodiscard]] json unit(const std::string &name) const {
        const json all = status();
        for (const json &one : all["units"]) {
            if (one["name"] == name) {
                return one;
            }
        }
        return nullptr;
    }

    TempDir machine;
    Options options{.env = {{"START_UP_DOUBLE", machine.path()},
                            {"OCL_ICD_VENDORS", machine.path()},
                            {"XDG_CACHE_HOME", machine.path()},
                            {"CUDA_VISIBLE_DEVICES", std::nullopt},
                            {"LD_LIBRARY_PATH", program("../tests/start-up-doubles")},
                            {"LD_PRELOAD", program("../tests/start-up-doubles/names.so")}}};
};

} // namespace hetsched::ctl::test
