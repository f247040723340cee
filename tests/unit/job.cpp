// SPDX-License-Identifier: MIT
#include "unit/job.hpp"

#include <stdexcept>
#include <utility>

namespace hetsched::sim {

Job::Job(Sim &sim, Identity initial_identity, Workload initial_workload, Requirements requirements,
         std::map<u32, const Job *> &last_on)
    : identity(std::move(initial_identity)), workload(std::move(initial_workload)), sim_(sim),
      requirements_(std::move(requirements)), last_on_(last_on) {
    acquire();
}

void Job::quit() {
    quit_ = true;
    if (task_ != nullptr) {
        sim_.close(*std::exchange(task_, nullptr));
    }
}

void Job::acquire() {
    if (quit_) {
        return;
    }
    if (task_ == nullptr) {
        task_ = &sim_.open(identity, requirements_);
        task_->on_return = [this] { resume(); };
    }
    done_ = 0;
    asked_at_ = sim_.time();
    call(HETSCHED_ACQUIRE);
}

void Job::call(unsigned command, u32 flags) {
    if (sim_.wait(*task_, command, flags) != HS_BLOCKED) {
        resume();
    }
}

void Job::resume() {
    if (quit_) {
        return;
    }
    if (task_->result != 0) {
        throw std::runtime_error(std::strerror(-task_->result));
    }
    if (asked_at_ != Time{}) {
        waits.push_back(sim_.time() - std::exchange(asked_at_, {}));
    }

    const hetsched_wait &grant = task_->grant();
    if (grant.answer != HETSCHED_ANSWER_RUN) {
        ++saves;
        const bool moves = grant.answer == HETSCHED_ANSWER_OFFER;
        sim_.after(100us, [this, moves] {
            call(moves ? HETSCHED_MOVE : HETSCHED_CHECKPOINT, moves ? 0 : HETSCHED_WAIT_SAVED);
        });
        return;
    }

    Time setup{};
    if (std::exchange(last_on_[grant.unit], this) != this) {
        hetsched_hint hint{};
        hint.switch_ns = workload.switch_cost.count();
        hint.unit = grant.unit;
        hint.rate = workload.speed.empty() ? 0 : workload.speed.at(grant.kind);
        sim_.hint(*task_, hint);
        setup = workload.switch_cost;
    }
    sim_.after(setup + workload.step, [this] { end_step(); });
}

void Job::end_step() {
    if (quit_ || task_->paused) {
        return;
    }
    worked += workload.step;
    if (++done_ == workload.steps) {
        if (workload.exits) {
            sim_.close(*std::exchange(task_, nullptr));
        } else {
            sim_.release(*task_);
        }
        sim_.after(workload.pause, [this] { acquire(); });
    } else if (task_->attention) {
        call(HETSCHED_CHECKPOINT);
    } else {
        sim_.after(workload.step, [this] { end_step(); });
    }
}

void JobSim::measure(Time duration) {
    for (Job &job : jobs) {
        job.worked = {};
    }
    measured_ = duration;
    run(duration);
}

double JobSim::share(const std::function<bool(const Job &)> &counted) const {
    Time theirs{};
    Time all{};
    for (const Job &job : jobs) {
        theirs += counted(job) ? job.worked : Time{};
        all += job.worked;
    }
    return 100.0 * theirs / all;
}

double JobSim::share(const Job &job) const {
    return share([&](const Job &other) { return &other == &job; });
}

double JobSim::user_share(u32 uid) const {
    return share([&](const Job &job) { return job.identity.uid == uid; });
}

double JobSim::busy() const {
    Time all{};
    for (const Job &job : jobs) {
        all += job.worked;
    }
    return 100.0 * all / measured_;
}

} // namespace hetsched::sim
