// SPDX-License-Identifier: MIT
#include "unit/process.hpp"

#include <algorithm>
#include <utility>

namespace hetsched::sim {
namespace {

constexpr Time step_length = 1ms;
constexpr Time report_interval = 10ms;
constexpr Time stall_noticed = 20ms;

} // namespace

ProcessSim::ProcessSim() {
    after_call = [this] { checker_.check(unit_ids()); };
    after(step_length, [this] { step(); });
}

std::vector<u32> ProcessSim::unit_ids() {
    std::vector<u32> ids;
    for (hs_unit *each = hs_unit_next(&sched(), nullptr); each != nullptr;
         each = hs_unit_next(&sched(), each)) {
        ids.push_back(each->config.id);
    }
    return ids;
}

Process &ProcessSim::launch(u32 uid, u32 unit, const Load &load, u64 job) {
    Task &task = open({.uid = uid}, overlapping(unit, job != 0 ? job : ++last_job_));
    wait(task, HETSCHED_ACQUIRE);
    return processes.emplace_back(Process{.task = &task, .load = load});
}

bool ProcessSim::is_stalled(const Process &process) const {
    return process.load.coupled && std::ranges::any_of(processes, [&](const Process &other) {
               return other.task->job == process.task->job && !other.runs();
           });
}

void ProcessSim::run_device(u32 unit) {
    std::vector<Process *> running;
    for (Process &process : processes) {
        if (process.runs() && process.task->setup.units[0] == unit) {
            running.push_back(&process);
        }
    }
    std::ranges::stable_sort(running, {}, [](const Process *p) { return p->load.demand; });

    Time left = step_length;
    auto sharers = std::ssize(running);
    for (Process *process : running) {
        const auto wanted = std::chrono::duration_cast<Time>(step_length * process->load.demand);
        const Time used = std::min(wanted, left / sharers--);
        left -= used;
        process->fresh = false;
        process->granted += step_length;
        process->in_slot += process->sees(HETSCHED_SHARING_SLOT) ? step_length : 0ms;
        process->unreported += used;
        if (is_stalled(*process)) {
            process->stalled_for += step_length;
        } else {
            process->worked += used;
            process->stalled_for = process->waited = {};
        }
    }
}

void ProcessSim::call_host(Process &process) {
    Task &task = *process.task;
    process.asked_for = task.attention ? process.asked_for + step_length : 0ms;
    const bool yields = !process.fresh && process.asked_for > process.load.yields_after;

    if (task.holds() && (yields || time() - process.reported_at >= report_interval)) {
        const Time used = std::exchange(process.unreported, {});
        hetsched_report figures{};
        figures.flags = process.load.demand >= 1 ? HETSCHED_REPORT_SATURATING : 0;
        figures.flags |= process.stalled_for >= stall_noticed ? HETSCHED_REPORT_STALLED : 0;
        figures.device_ns = used.count();
        figures.busy = figures.demand = static_cast<u32>(process.load.demand * HETSCHED_LOAD_SCALE);
        process.reported_at = time();
        checker_.expect_report(task, used);
        report(task, figures);
    }
    if (yields || !task.holds()) {
        process.asked_for = process.stalled_for = {};
        process.fresh = true;
        wait(task, task.seq == 0 ? HETSCHED_ACQUIRE : HETSCHED_CHECKPOINT);
    }
}

void ProcessSim::step() {
    for (Process &process : processes) {
        process.longest_wait = std::max(process.longest_wait, process.waited);
        process.waited += step_length;
    }
    for (const u32 id : unit_ids()) {
        run_device(id);
    }
    for (Process &process : processes) {
        if (!process.task->blocked && !process.task->paused) {
            call_host(process);
        }
    }
    if (each_step) {
        each_step();
    }
    after(step_length, [this] { step(); });
}

void ProcessSim::measure(Time duration) {
    for (Process &process : processes) {
        process.worked = process.granted = process.in_slot = process.longest_wait = {};
    }
    length_ = duration;
    JobSim::measure(duration);
}

double ProcessSim::used_by(u32 uid) const {
    Time used{};
    for (const Process &process : processes) {
        used += process.task->identity.uid == uid ? process.worked : Time{};
    }
    for (const Job &job : jobs) {
        used += job.identity.uid == uid ? job.worked : Time{};
    }
    return percent(used);
}

} // namespace hetsched::sim
