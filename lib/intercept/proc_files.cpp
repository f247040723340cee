// SPDX-License-Identifier: MIT
#include "intercept/proc_files.hpp"

#include "base/fd.hpp"

#include <fcntl.h>

#include <array>
#include <cerrno>
#include <charconv>

namespace hetsched::intercept {

std::string read_text(const std::string &path) {
    const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    std::string text;
    std::array<char, 4096> block;
    for (ssize_t size = 0;
         file && (size = TEMP_FAILURE_RETRY(read(file.get(), block.data(), block.size()))) > 0;) {
        text.append(block.data(), size);
    }
    return text;
}

/// The fields are numbered as in proc(5). The second is the name, which may hold anything.
ProcessStat ProcessStat::parse(const std::string &text) {
    constexpr unsigned forked_without_exec = 0x40; // PF_FORKNOEXEC
    const char *end = text.data() + text.size();
    ProcessStat stat;
    std::from_chars(text.data(), end, stat.pid);
    std::size_t at = text.rfind(')');
    for (int field = 3; field <= 22 && (at = text.find(' ', at)) != std::string::npos; ++field) {
        const char *value = &text[++at];
        if (field == 3) {
            stat.state = *value;
        } else if (field == 4 || field == 5) {
            std::from_chars(value, end, field == 4 ? stat.parent : stat.group);
        } else if (field == 9) {
            unsigned flags = 0;
            std::from_chars(value, end, flags);
            stat.only_forked = (flags & forked_without_exec) != 0;
        } else if (field == 20 || field == 22) {
            std::from_chars(value, end, field == 20 ? stat.threads : stat.start_time);
        }
    }
    return stat;
}

} // namespace hetsched::intercept
