// SPDX-License-Identifier: MIT
#include "faults/test_host.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <system_error>

namespace hetsched::faults {
namespace {

using detail::sized;
using support::eventually;

void check(bool succeeded, const std::string &what) {
    if (!succeeded) {
        throw std::system_error(errno, std::generic_category(), what);
    }
}

void require_guest() {
    if (!in_guest()) {
        throw std::runtime_error("this changes the whole machine; run it through tests/vm/run");
    }
}

bool load_module() {
    const char *path = getenv("HETSCHED_MODULE");
    const int fd = path != nullptr ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    const bool loaded = fd >= 0 && syscall(SYS_finit_module, fd, "", 0) == 0;
    const int error = errno;
    close(fd);
    errno = error;
    return loaded;
}

} // namespace

bool in_guest() {
    return getenv("HETSCHED_VM_KERNEL") != nullptr;
}

TestHost::~TestHost() {
    if (unloaded_) {
        load_module();
    }
    for (const hetsched_unit &unit : units_) {
        if (unit.overrun == HETSCHED_OVERRUN_WAIT) {
            unlink(("/run/lock/hetsched-" + std::string(unit.name) + ".lock").c_str());
        }
    }
}

std::unique_ptr<detail::Connection> TestHost::connect() const {
    detail::Connected host =
        is_kernel() ? detail::connect_kernel() : detail::connect_socket(address());
    if (!host.connection) {
        throw std::runtime_error(host.problem);
    }
    return std::move(host.connection);
}

void TestHost::request(unsigned command, void *arg) const {
    if (const int error = connect()->call(command, arg)) {
        throw std::runtime_error(detail::explain(error));
    }
}

template <typename Record> std::vector<Record> TestHost::list(unsigned what) const {
    std::vector<Record> records;
    if (const int error = connect()->list(what, records)) {
        throw std::runtime_error(detail::explain(error));
    }
    return records;
}

void TestHost::add(hetsched_unit unit) {
    request(HETSCHED_UNIT_ADD, &unit);
    units_.push_back(unit);
}

std::string TestHost::add_unit(hetsched_overrun overrun, support::Duration hold_limit) {
    // The folder's random name sets this test's file locks apart from any other's.
    const std::string &folder = dir().path();
    std::string name =
        "test-" + folder.substr(folder.rfind('-') + 1) + '-' + std::to_string(units_.size());
    auto unit = sized<hetsched_unit>();
    detail::set_text(unit.name, name);
    unit.kinds = 1U << HETSCHED_KIND_CUSTOM;
    unit.overrun = overrun;
    unit.hold_limit_ns = hold_limit.count();
    add(unit);
    return name;
}

void TestHost::add_cpu() {
    auto unit = sized<hetsched_unit>();
    detail::set_text(unit.name, "cpu");
    unit.kinds = 1U << HETSCHED_KIND_CPU;
    add(unit);
}

void TestHost::switch_to(std::uint32_t flags) const {
    auto arg = sized<hetsched_switch>();
    arg.flags = flags;
    request(HETSCHED_SWITCH, &arg);
}

void TestHost::shut_down() {
    if (!is_kernel()) {
        kill_serve();
        return;
    }
    require_guest();
    switch_to(HETSCHED_SWITCH_OFF);
    unloaded_ = eventually([] { return syscall(SYS_delete_module, "hetsched", O_NONBLOCK) == 0; });
    check(unloaded_, "cannot unload the module");
}

void TestHost::restart() {
    if (is_kernel()) {
        check(load_module(), "cannot load $HETSCHED_MODULE");
        unloaded_ = false;
    } else {
        restart_serve();
    }
    restore_units();
}

void TestHost::restore_units() {
    for (hetsched_unit &unit : units_) {
        unit.id = 0;
        request(HETSCHED_UNIT_ADD, &unit);
    }
}

std::vector<hetsched_task> TestHost::tasks() const {
    return list<hetsched_task>(HETSCHED_LIST_TASKS);
}

hetsched_usage TestHost::usage(const std::string &unit) const {
    const auto added = std::find_if(units_.begin(), units_.end(),
                                    [&](const auto &known) { return known.name == unit; });
    for (const auto &record : list<hetsched_usage>(HETSCHED_LIST_USAGE)) {
        if (added != units_.end() && record.unit == added->id) {
            return record;
        }
    }
    throw std::runtime_error("the host has no unit " + unit);
}

hetsched_task TestHost::task_of(pid_t pid) const {
    for (const hetsched_task &record : tasks()) {
        if (record.pid == pid && record.state != HETSCHED_STATE_IDLE) {
            return record;
        }
    }
    return {};
}

bool TestHost::becomes(pid_t pid, hetsched_state state) const {
    return eventually([&] { return task_of(pid).state == state; });
}

bool TestHost::schedules(pid_t pid) const {
    return eventually([&] {
        const std::uint32_t now = task_of(pid).state;
        return now == HETSCHED_STATE_WAITING || now == HETSCHED_STATE_RUNNING;
    });
}

bool TestHost::empties() const {
    return eventually([this] {
        const auto all = list<hetsched_usage>(HETSCHED_LIST_USAGE);
        return tasks().empty() && std::all_of(all.begin(), all.end(), [](const auto &record) {
                   return record.running == 0 && record.waiting == 0 && record.memory == 0;
               });
    });
}

Cgroup::Cgroup(const std::string &path) : folder_("/sys/fs/cgroup" + path) {
    require_guest();
    check(mkdir(folder_.c_str(), 0755) == 0, "cannot make " + folder_);
}

Cgroup::~Cgroup() {
    std::ignore = eventually([this] { return rmdir(folder_.c_str()) == 0; });
}

void Cgroup::set(const std::string &file, const std::string &value) const {
    support::write_file(folder_ + '/' + file, value);
}

void Cgroup::freeze() const {
    set("cgroup.freeze", "1");
    if (!eventually([this] {
            return support::read_file(folder_ + "/cgroup.events").find("frozen 1") !=
                   std::string::npos;
        })) {
        throw std::runtime_error(folder_ + " does not freeze");
    }
}

} // namespace hetsched::faults
