// SPDX-License-Identifier: MIT
#include "support/memory_job.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <iterator>
#include <sstream>
#include <system_error>

namespace hetsched::support {

CardMemory::CardMemory(const card::MemoryParameters &parameters)
    : path_("/dev/shm/hetsched-memory-XXXXXX"), owner_(getpid()) {
    const Fd file(mkstemp(path_.data()));
    if (file.get() < 0 || fchmod(file.get(), 0666) != 0) {
        throw std::system_error(errno, std::generic_category(), path_);
    }
    card::SharedMemory::create(path_, parameters);
    shared_.emplace(path_);
}

CardMemory::~CardMemory() {
    if (owner_ == getpid()) {
        unlink(path_.c_str());
    }
}

Environment CardMemory::environment() const {
    return {{"CUDA_DOUBLE_SHARED_MEMORY", path_}};
}

card::ProcessRecord &CardMemory::record(pid_t pid) const {
    const auto all = shared_->records();
    const auto found = std::find_if(all.rbegin(), all.rend(),
                                    [pid](const auto &record) { return record.pid == pid; });
    if (found == all.rend()) {
        throw std::runtime_error("process " + std::to_string(pid) + " has not called cuInit");
    }
    return *found;
}

unsigned CardMemory::passed(card::Step step, pid_t pid) const {
    unsigned sum = 0;
    for (const card::ProcessRecord &record : shared_->records()) {
        sum += pid == 0 || record.pid == pid ? record.passed.at(static_cast<int>(step)).load() : 0;
    }
    return sum;
}

long CardMemory::checkpointed_processes() const {
    return std::ranges::count_if(shared_->records(), [this](card::ProcessRecord &record) {
        return record.state == card::ProcessState::checkpointed && shared_->is_alive(record);
    });
}

Words CardMemory::blocked_calls() const {
    Words calls;
    for (const card::ProcessRecord &record : shared_->records()) {
        if (record.blocked_calls != 0) {
            calls.push_back(record.last_blocked.data() + (" in " + std::to_string(record.pid)));
        }
    }
    return calls;
}

bool CardMemory::pauses(pid_t pid) const {
    const card::ProcessRecord &found = record(pid);
    return eventually([&] { return found.paused_at == found.pause_at; });
}

MemoryJob::MemoryJob(const CardPrograms &programs, const JobPlan &plan) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
        throw std::system_error(errno, std::generic_category(), "socketpair");
    }
    socket_ = Fd(ends[0]);
    {
        const Fd theirs(ends[1]);
        Options options = programs.options(plan.uid, plan.env);
        options.prepare = [&] {
            dup2(theirs.get(), STDIN_FILENO);
            dup2(theirs.get(), STDOUT_FILENO);
            if (plan.prepare) {
                plan.prepare();
            }
        };
        Words command = plan.scheduled ? programs.under_run(plan.run_options) : Words{};
        command.push_back(programs.file("tests/cuda-memory-job"));
        process_ = Process::spawn(command, options);
    }
    pid_ = static_cast<pid_t>(must("init").at(0));
    if (plan.card) {
        must("use " + std::to_string(*plan.card));
    }
}

void MemoryJob::send(const std::string &command) const {
    const std::string line = command + '\n';
    ::send(socket_.get(), line.data(), line.size(), MSG_NOSIGNAL);
}

MemoryJob::Answer MemoryJob::answer(Duration timeout) {
    using namespace std::chrono;
    const auto deadline = steady_clock::now() + timeout;
    while (received_.find('\n') == std::string::npos) {
        const auto left = ceil<milliseconds>(deadline - steady_clock::now()).count();
        pollfd input{socket_.get(), POLLIN, 0};
        const int ready = poll(&input, 1, static_cast<int>(std::max<long>(left, 0)));
        if (ready == 0) {
            return {no_answer};
        }
        std::array<char, 256> block{};
        const ssize_t size = ready > 0 ? read(socket_.get(), block.data(), block.size()) : 0;
        if (ready > 0 && size <= 0) {
            return {ended};
        }
        received_.append(block.data(), size);
    }
    std::istringstream line(received_.substr(0, received_.find('\n')));
    received_.erase(0, received_.find('\n') + 1);
    Answer found;
    line >> found.code;
    found.values.assign(std::istream_iterator<std::uint64_t>(line), {});
    return found;
}

MemoryJob::Answer MemoryJob::ask(const std::string &command, Duration timeout) {
    send(command);
    return answer(timeout);
}

std::vector<std::uint64_t> MemoryJob::must(const std::string &command, Duration timeout) {
    const Answer found = ask(command, timeout);
    if (found.code != 0) {
        throw std::runtime_error('"' + command + "\" gave " + std::to_string(found.code) + ": " +
                                 process().err());
    }
    return found.values;
}

std::string MemoryJob::alloc(int id, std::uint64_t bytes, int tries) {
    return "alloc " + std::to_string(id) + ' ' + std::to_string(bytes) + ' ' +
           std::to_string(tries);
}

std::vector<Tenant::Step> MemoryJob::steps(const std::string &path) {
    return Tenant::parse_steps(read_file(path));
}

} // namespace hetsched::support
