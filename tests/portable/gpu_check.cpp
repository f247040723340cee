// SPDX-License-Identifier: MIT
// For `make gpu-check`: the portable kernels on a CUDA card give the CPU's results.
#include "support/portable/problems.hpp"

#include <iostream>

namespace hetsched::test {
namespace {

bool check(const std::string &what, Problem problem, const Options &options,
           const std::function<void(portable::Job &)> &tune = {}, bool split = false) {
    Problem expected = problem;
    expected.job().run(Options().on("cpu"));
    portable::Job job = problem.job(split);
    if (tune) {
        tune(job);
    }
    job.run(options);
    const std::string differences = problem.differences(expected);
    std::cout << (differences.empty() ? "ok   " : "FAIL ") << what << ' ' << differences << '\n';
    return differences.empty();
}

int check_all() {
    const Options card = Options().on("cuda");
    try {
        map(1).job().run(card);
    } catch (const Error &error) {
        if (error.code() != Errc::no_unit) {
            throw;
        }
        std::cout << "skipped: " << error.what() << '\n';
        return 77;
    }
    bool good = true;
    for (const auto &list : {eight_kernels(), corners()}) {
        for (const auto &[name, make] : list) {
            good &= check(name, make(), card);
            good &= check(name + std::string(", moving after every piece"), make(),
                          Options().on("cpu,cuda").force_migration(),
                          [](auto &job) { job.piece_groups(3).workers(1); });
        }
    }
    const bool small = std::getenv("HETSCHED_GPU_DOUBLE") != nullptr;
    good &= check("large matmul", matmul(small ? 48 : 2048), card);
    good &= check("large reduce", reduce(small ? 1 << 12 : 1 << 26, 1024), card);
    good &= check(
        "map, together with the CPU", map(small ? 1 << 12 : 1 << 26), {},
        [](auto &job) { job.together("cpu,cuda"); }, true);
    return good ? 0 : 1;
}

} // namespace
} // namespace hetsched::test

int main() try { return hetsched::test::check_all(); } catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
