// SPDX-License-Identifier: MIT
#include "jobs.hpp"

#include "control/errors.hpp"

#include <sys/stat.h>

#include <cmath>
#include <filesystem>

namespace hetsched::demo {
namespace {

using namespace std::chrono_literals;

constexpr double largest_factor = 4e9; // its square fits in 64 bits

struct Search {
    std::string alphabet;
    std::string word;
};

/// A search that finds its word after trying `index` others. The search space is only a little
/// larger, so that the program's estimate of the time left is about right.
Search search_for(std::uint64_t index) {
    const std::string letters = "abcdefghijklmnopqrstuvwxyz0123456789";
    const auto needed = [&](std::size_t length) {
        const double root =
            std::pow(static_cast<double>(index + 1), 1 / static_cast<double>(length));
        return static_cast<std::size_t>(root) + 1;
    };
    std::string word(6, letters[0]);
    while (needed(word.size()) > letters.size()) {
        word += letters[0];
    }
    const std::size_t base = needed(word.size());
    for (auto letter = word.rbegin(); letter != word.rend(); ++letter, index /= base) {
        *letter = letters[index % base];
    }
    return {letters.substr(0, base), word};
}

std::uint64_t next_prime(std::uint64_t number) {
    for (number |= 1;; number += 2) {
        std::uint64_t divisor = 3;
        while (divisor * divisor <= number && number % divisor != 0) {
            divisor += 2;
        }
        if (divisor * divisor > number) {
            return number;
        }
    }
}

std::string first_line(const std::string &text) {
    return text.substr(0, text.find('\n'));
}

std::string output_of(const support::Words &argv) {
    const support::Result result = support::run(argv);
    if (result.status != 0) {
        ctl::fail("{} failed: {}; install coreutils", argv[0], first_line(result.err));
    }
    return first_line(result.out);
}

const char *name_of(Program program) {
    return program == Program::md5 ? "hetsched-md5" : "hetsched-factor";
}

} // namespace

unsigned Job::migrations() const {
    const std::string stats = process.err();
    const std::string_view label = "\nmigrations: ";
    const std::size_t at = stats.find(label);
    if (at == std::string::npos) {
        ctl::fail("{} --stats did not count its migrations; rebuild it", name_of(program));
    }
    return std::stoul(stats.substr(at + label.size()));
}

Jobs::Jobs(DemoHost &host) : host_(host) {}

std::string Jobs::md5sum(const std::string &word) const {
    const std::string path = host_.control().dir().file("word");
    support::write_file(path, word);
    return output_of({"md5sum", path}).substr(0, 32);
}

std::uint64_t Jobs::semiprime(double work) {
    const auto smaller = next_prime(static_cast<std::uint64_t>(std::min(work, largest_factor)));
    return smaller * next_prime(smaller + random_() % (smaller / 16 + 1));
}

const Job &Jobs::start(Program program, double work, const std::string &on,
                       support::Options options) {
    support::Words argv{support::program(name_of(program)), "", "--on", on, "--stats"};
    if (program == Program::md5) {
        const auto [alphabet, word] = search_for(static_cast<std::uint64_t>(work));
        argv[1] = md5sum(word);
        argv.insert(argv.end(), {"--length", std::to_string(word.size()), "--alphabet", alphabet});
    } else {
        argv[1] = std::to_string(semiprime(work));
    }
    if (options.uid) {
        options.env["LD_LIBRARY_PATH"] = host_.control().dir().file("lib");
    }
    return jobs_.emplace_back(Job{program, argv[1], support::Process::spawn(argv, options)});
}

void Jobs::await(const Job &job) const {
    while (!job.process.wait(100ms)) {
        host_.pause();
    }
    if (const support::Result result = job.process.finish(); result.status != 0) {
        ctl::fail("{} {} ended with status {}: {}", name_of(job.program), job.input, result.status,
                  first_line(result.err));
    }
}

void Jobs::cancel(const Job &job) {
    jobs_.remove_if([&](const Job &other) { return &other == &job; });
}

double Jobs::measure(Program program, const std::string &unit) {
    const auto time_of = [&](double work) {
        const Seconds before = host_.busy(unit);
        await(start(program, work, unit));
        return host_.busy(unit) - before;
    };
    constexpr double greatest_growth = 50;
    const double most = program == Program::factor ? largest_factor : 1e12;

    // The first, tiny job measures start-up time. Jobs then grow until that is a small part of
    // theirs.
    double work = 2e4;
    Seconds taken = time_of(work);
    const Seconds enough = std::max<Seconds>(200ms, 3 * taken);
    while (taken < enough && work < most) {
        work = std::min(most, work * std::min(2 * enough / taken, greatest_growth));
        taken = time_of(work);
    }
    return work / taken.count();
}

bool Jobs::can_run_as(uid_t uid) {
    // The build folder may lie in a home that the user cannot enter.
    namespace fs = std::filesystem;
    const char *library = "libhetsched.so.1";
    const fs::path built = fs::path(support::program("")).parent_path().parent_path() / "lib";
    const fs::path copies = host_.control().dir().file("lib");
    std::error_code error;
    if (!fs::create_directory(copies, error) ||
        !fs::copy_file(built / library, copies / library, error)) {
        return false;
    }
    chmod(copies.c_str(), 0755);
    chmod((copies / library).c_str(), 0755);

    const bool works = start(Program::factor, 1000, "cpu", {.uid = uid}).process.wait() == 0;
    if (!works) {
        jobs_.pop_back();
    }
    return works;
}

std::size_t Jobs::count(Program program) const {
    return std::ranges::count(jobs_, program, &Job::program);
}

std::vector<std::string> Jobs::verify() const {
    std::vector<std::string> wrong;
    for (const Job &job : jobs_) {
        await(job);
        const std::string answer = first_line(job.process.out());
        if (job.program == Program::md5 ? md5sum(answer) != job.input
                                        : answer != output_of({"factor", job.input})) {
            wrong.push_back(
                fmt::format("{} {} printed '{}'", name_of(job.program), job.input, answer));
        }
    }
    return wrong;
}

} // namespace hetsched::demo
