// SPDX-License-Identifier: MIT
#include "bench/fixture.hpp"

#include <sys/stat.h>
#include <unistd.h>

namespace hetsched::bench {

bool emulated() {
    const char *accel = std::getenv("HETSCHED_VM_ACCEL");
    return accel != nullptr && accel != std::string_view("kvm");
}

void add_unit(const Host &host, const support::Words &settings) {
    support::Words command{"unit", "add", "bench", "--kind", "custom"};
    command.insert(command.end(), settings.begin(), settings.end());
    host.must(command);
}

Grant::Grant(const char *unit) {
    if (hetsched_acquire(unit, &grant_) != 0) {
        throw std::runtime_error(hetsched_last_error());
    }
}

void must_finish(const Process &child) {
    const support::Result result = child.finish(10min);
    if (result.status != 0 || !result.err.empty()) {
        throw std::runtime_error("a child ended with status " + std::to_string(result.status) +
                                 ": " + result.err);
    }
}

support::Options as_user(unsigned number) {
    if (geteuid() != 0) {
        throw Skip("acting as several users needs root");
    }
    return {.uid = 61000 + number};
}

Cgroup::Cgroup(const std::string &name, unsigned weight) : path_("/sys/fs/cgroup/" + name) {
    support::write_file(path_.substr(0, path_.rfind('/')) + "/cgroup.subtree_control", "+cpu");
    mkdir(path_.c_str(), 0755);
    set_weight(weight);
}

Cgroup::~Cgroup() {
    rmdir(path_.c_str());
}

void Cgroup::set_weight(unsigned weight) const {
    support::write_file(path_ + "/cpu.weight", std::to_string(weight));
}

support::Options Cgroup::inside() const {
    return {.prepare = [path = path_] { support::write_file(path + "/cgroup.procs", "0"); }};
}

} // namespace hetsched::bench
