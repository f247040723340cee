// SPDX-License-Identifier: MIT
#include "control/status/pending_file.hpp"

#include "client/connection.hpp"
#include "devices/fpga_file.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <sstream>

namespace hetsched::ctl {
namespace {

std::string pending_path(const std::string &address) {
    return address == detail::device_path ? "/run/hetsched.pending" : address + ".pending";
}

void make_printable(std::string &line) {
    std::ranges::replace_if(
        line, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
}

} // namespace

// A socket may be in a folder that everyone can write to, so no existing file is written or
// believed.
void write_pending(const std::string &address, const std::vector<std::string> &problems) {
    const std::string path = pending_path(address);
    if (problems.empty()) {
        unlink(path.c_str());
        return;
    }
    std::string text;
    for (std::string line : problems) {
        make_printable(line);
        text.append(line).push_back('\n');
    }
    std::string temporary = path + ".XXXXXX";
    const Fd file(mkostemp(temporary.data(), O_CLOEXEC));
    if (file && (fchmod(file.get(), 0644) != 0 || write(file.get(), text.data(), text.size()) < 0 ||
                 std::rename(temporary.c_str(), path.c_str()) != 0)) {
        unlink(temporary.c_str());
    }
}

std::vector<std::string> read_pending(const std::string &address) {
    const detail::File file(pending_path(address), O_RDONLY | O_NOFOLLOW);
    struct stat host {};
    if (!file || stat(address.c_str(), &host) != 0 || file.status.st_uid != host.st_uid) {
        return {};
    }
    std::vector<std::string> problems;
    std::istringstream lines(file.read(16U << 20).value_or(""));
    for (std::string line; std::getline(lines, line);) {
        make_printable(problems.emplace_back(line));
    }
    return problems;
}

} // namespace hetsched::ctl
