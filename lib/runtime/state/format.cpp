// SPDX-License-Identifier: MIT
#include "runtime/state/format.hpp"

#include "base/text.hpp"
#include "runtime/state/bytes.hpp"

#include <endian.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace hetsched::detail {
namespace {

constexpr std::string_view magic = "\x89hetsched state\n";
constexpr std::uint64_t format_version = 1;
constexpr std::uint64_t number_size = 8;
constexpr std::uint64_t header_size = magic.size() + 5 * number_size;
constexpr std::uint64_t trailer_size = 2 * number_size;
constexpr std::size_t longest_shown = 200;

[[noreturn]] void reject_file(const std::string &why) {
    throw Error(Errc::state_file, why);
}

void put(std::streambuf &to, std::string_view bytes) {
    to.sputn(bytes.data(), std::ssize(bytes));
}

void put(std::streambuf &to, std::uint64_t number) {
    number = htole64(number);
    to.sputn(reinterpret_cast<const char *>(&number), sizeof number);
}

/// As many as there are.
std::string get_bytes(std::streambuf &from, std::uint64_t count) {
    std::string bytes(count, '\0');
    bytes.resize(from.sgetn(bytes.data(), std::ssize(bytes)));
    return bytes;
}

std::uint64_t get_number(std::streambuf &from) {
    std::uint64_t number = 0;
    if (from.sgetn(reinterpret_cast<char *>(&number), sizeof number) != sizeof number) {
        reject_file("is truncated");
    }
    return le64toh(number);
}

void check_version(std::streambuf &file) {
    const std::string start = get_bytes(file, magic.size());
    if (start != magic) {
        reject_file(start.empty()              ? "is empty or truncated"
                    : magic.starts_with(start) ? "is truncated"
                                               : "is not a hetsched state file");
    }
    if (const std::uint64_t found = get_number(file); found == 0) {
        reject_file("is corrupt: it has no format version");
    } else if (found > format_version) {
        reject_file("is from a newer release, or corrupt: it has format version " +
                    std::to_string(found) + ", and this one reads up to " +
                    std::to_string(format_version));
    }
}

void check_whole(int fd, std::uint64_t size) {
    if (size < header_size + trailer_size) {
        reject_file("is truncated");
    }
    FileReader trailer(fd, size - trailer_size, size);
    if (get_number(trailer) != size) {
        reject_file("is truncated or corrupt: it does not end with its length");
    }
    if (get_number(trailer) != FileReader(fd, 0, size - number_size).checksum()) {
        reject_file("is corrupt: its checksum does not match");
    }
}

} // namespace

void encode_state(int fd, const StateTag &tag, const untyped::State &state, Progress progress) {
    FileWriter file(fd);
    put(file, magic);
    for (const std::uint64_t number : std::initializer_list<std::uint64_t>{
             format_version, progress.done, progress.total, tag.task.size(), tag.problem.size()}) {
        put(file, number);
    }
    put(file, tag.task);
    put(file, tag.problem);
    write_state(state, file);
    file.flush();
    put(file, file.written() + trailer_size);
    file.flush();
    put(file, file.checksum());
    file.flush();
}

bool claims_finished(int fd) {
    try {
        FileReader header(fd, 0, header_size);
        check_version(header);
        const Progress progress{get_number(header), get_number(header)};
        return progress.done >= progress.total;
    } catch (const Error &) {
        return false;
    }
}

Progress decode_state(int fd, const StateTag &tag, const untyped::State &state,
                      const OtherProblem &accepts) {
    struct stat status {};
    if (fstat(fd, &status) != 0) {
        throw Error(Errc::state, std::strerror(errno));
    }
    const auto size = static_cast<std::uint64_t>(status.st_size);
    FileReader header(fd, 0, std::min(size, header_size));
    check_version(header);
    check_whole(fd, size);

    const Progress progress{get_number(header), get_number(header)};
    const std::uint64_t task_size = get_number(header);
    const std::uint64_t problem_size = get_number(header);
    const std::uint64_t room = size - header_size - trailer_size;
    if (task_size > room || problem_size > room - task_size) {
        reject_file("is corrupt: its names are longer than the file");
    }
    FileReader body(fd, header_size, size - trailer_size);
    if (const std::string task = get_bytes(body, task_size); task != tag.task) {
        reject_file("belongs to another task: " + safely_quoted(task, longest_shown) + ", not " +
                    safely_quoted(tag.task, longest_shown));
    }
    const std::uint64_t state_start = header_size + task_size + problem_size;
    if (const std::string problem = get_bytes(body, problem_size);
        problem != tag.problem &&
        !(accepts && accepts(problem, FileReader(fd, state_start, size - trailer_size)))) {
        reject_file("was saved for another problem: " + safely_quoted(problem, longest_shown) +
                    ", not " + safely_quoted(tag.problem, longest_shown));
    }
    try {
        read_state(state, body);
    } catch (const std::exception &error) {
        reject_file(std::string("holds a state that this program cannot read (") + error.what() +
                    ")");
    }
    return progress;
}

} // namespace hetsched::detail
