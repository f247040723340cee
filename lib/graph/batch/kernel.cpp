// SPDX-License-Identifier: MIT
// One launch is one step, and the host never waits between them. Every work-group first finds the
// winner among the candidates that the groups wrote in the previous launch, so no launch needs a
// barrier across groups. A thread then bounds its task's key from a shortlist, as the CPU code
// does, and teams of 32 threads read the rows of the tasks that could still be the group's best.
//
// Only additions, subtractions and comparisons touch the times, so there is nothing to fuse.
#include "graph/batch/kernel.hpp"

namespace hetsched::plan::batch::kernel {
namespace {

constexpr const char *opencl_prelude = R"(
#ifndef cl_khr_fp64
#error "this device has no double precision; plan on another"
#endif
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define KERNEL kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
#define FUNCTION
#define GLOBAL global
#define LOCAL local
#define SHARED local
#define THREAD ((unsigned)get_local_id(0))
#define GROUP ((unsigned)get_group_id(0))
#define GROUPS ((unsigned)get_num_groups(0))
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define INCREMENT(counter) atomic_inc(counter)
)";

constexpr const char *cuda_prelude = R"(
#define KERNEL extern "C" __global__
#define FUNCTION static __device__
#define GLOBAL
#define LOCAL
#define SHARED __shared__
#define THREAD threadIdx.x
#define GROUP blockIdx.x
#define GROUPS gridDim.x
#define BARRIER __syncthreads()
#define INCREMENT(counter) atomicAdd(counter, 1u)
)";

constexpr const char *body = R"(
#define NONE 0xffffffffu
#define NEVER (1e308 * 10)
#define TEAM 32
#define TEAMS (THREADS / TEAM)
#define FAN 16

enum { MINMIN, MAXMIN, SUFFERAGE };

typedef struct { double key, finish; unsigned task, machine; } Candidate;
typedef struct { double finish; unsigned machine; } Place;

FUNCTION Candidate no_candidate(void) {
    Candidate candidate = {-NEVER, 0, NONE, NONE};
    return candidate;
}

FUNCTION Place place(double finish, unsigned machine) {
    Place result = {finish, machine};
    return result;
}

FUNCTION bool beats(Candidate a, Candidate b) {
    return a.key > b.key || (a.key == b.key && a.task < b.task);
}

FUNCTION bool sooner(Place a, Place b) {
    return a.finish < b.finish || (a.finish == b.finish && a.machine < b.machine);
}

/* Keeps the `length` soonest places, in order. */
FUNCTION void insert(Place *sorted, int length, Place added) {
    if (sooner(added, sorted[length - 1])) {
        for (int i = 0; i < length; ++i) {
            if (sooner(added, sorted[i])) {
                const Place later = sorted[i];
                sorted[i] = added;
                added = later;
            }
        }
    }
}

/* Every thread gets the best of the group's candidates. */
FUNCTION Candidate best_in_group(Candidate best, LOCAL Candidate *all, LOCAL Candidate *few) {
    all[THREAD] = best;
    BARRIER;
    if (THREAD < FAN) {
        for (unsigned i = THREAD + FAN; i < THREADS; i += FAN) {
            if (beats(all[i], best)) best = all[i];
        }
        few[THREAD] = best;
    }
    BARRIER;
    for (unsigned i = 0; i < FAN; ++i) {
        if (beats(few[i], best)) best = few[i];
    }
    return best;
}

/* Group 0 writes the winner's load during this launch, so the others must not rely on it. */
FUNCTION double load_of(GLOBAL const double *load, Candidate winner, unsigned machine) {
    return machine == winner.machine ? winner.finish : load[machine];
}

/* No machine off the list comes before `rest`. With an exact `first`, and for Sufferage an exact
   `second`, this is the key; otherwise the key is no higher. */
FUNCTION Candidate candidate_of(unsigned rule, unsigned task, Place first, Place second,
                                Place rest) {
    Candidate candidate = {first.finish, first.finish, task, first.machine};
    if (rule == MINMIN) candidate.key = -fmin(first.finish, rest.finish);
    if (rule == SUFFERAGE) {
        candidate.key = fmax(second.finish - first.finish, first.finish - rest.finish);
    }
    return candidate;
}

/* The lists hold LIST rows of one entry for each task, and a last row with `rest`. */
KERNEL void plan_step(GLOBAL const double *times, GLOBAL double *load, GLOBAL double *list_times,
                      GLOBAL unsigned *list_machines, GLOBAL unsigned char *waiting,
                      GLOBAL const Candidate *old_candidates, GLOBAL Candidate *new_candidates,
                      GLOBAL unsigned *order, unsigned step, unsigned tasks, unsigned machines,
                      unsigned rule) {
    SHARED Candidate all[THREADS];
    SHARED Candidate few[FAN];
    SHARED Place found[3 * THREADS];
    SHARED unsigned inexact[TASKS];
    SHARED unsigned inexact_count;

    const unsigned task = GROUP * TASKS + THREAD;
    const size_t stride = tasks;
    bool active = THREAD < TASKS && task < tasks && waiting[task];
    double listed_time[LIST + 1];
    unsigned listed[LIST + 1];
    if (active) {
        for (int i = 0; i <= LIST; ++i) {
            listed_time[i] = list_times[i * stride + task];
            listed[i] = list_machines[i * stride + task];
        }
    }
    if (THREAD == 0) inexact_count = 0;

    Candidate winner = no_candidate();
    for (unsigned i = THREAD; i < GROUPS; i += THREADS) {
        if (beats(old_candidates[i], winner)) winner = old_candidates[i];
    }
    winner = best_in_group(winner, all, few);
    if (GROUP == 0 && THREAD == 0 && winner.task != NONE) {
        load[winner.machine] = winner.finish;
        order[2 * step] = winner.task;
        order[2 * step + 1] = winner.machine;
    }
    if (active && task == winner.task) {
        waiting[task] = 0;
        active = false;
    }

    Candidate bound = no_candidate();
    Candidate exact = no_candidate();
    if (active) {
        const Place rest = place(listed_time[LIST], listed[LIST]);
        Place top[2] = {{NEVER, 0}, {NEVER, 0}};
        for (int i = 0; i < LIST; ++i) {
            insert(top, 2, place(load_of(load, winner, listed[i]) + listed_time[i], listed[i]));
        }
        bound = candidate_of(rule, task, top[0], top[1], rest);
        if (sooner(top[0], rest) && (rule != SUFFERAGE || top[1].finish <= rest.finish)) {
            exact = bound;
        }
    }
    const Candidate best_exact = best_in_group(exact, all, few);
    unsigned position = NONE;
    if (active && beats(bound, best_exact)) {
        position = INCREMENT(&inexact_count);
        inexact[position] = task;
    }
    BARRIER;

    const unsigned count = inexact_count;
    for (unsigned first = 0; first < count; first += TEAMS) {
        if (first + THREAD / TEAM < count) {
            GLOBAL const double *row = times + (size_t)inexact[first + THREAD / TEAM] * machines;
            Place top[3] = {{NEVER, 0}, {NEVER, 0}, {NEVER, 0}};
            /* Eight reads are in flight before the first is needed. */
            for (unsigned at = THREAD % TEAM; at < machines; at += 8 * TEAM) {
                double finish[8];
                for (unsigned i = 0, machine = at; i < 8; ++i, machine += TEAM) {
                    finish[i] =
                        machine < machines ? load_of(load, winner, machine) + row[machine] : NEVER;
                }
                for (unsigned i = 0; i < 8; ++i) insert(top, 3, place(finish[i], at + i * TEAM));
            }
            for (int i = 0; i < 3; ++i) found[i * THREADS + THREAD] = top[i];
        }
        BARRIER;
        if (position - first < TEAMS) {
            /* A thread dropped whatever came after its third place, so that place cannot be
               listed, and only lowers `rest`. */
            const unsigned team = (position - first) * TEAM;
            Place top[LIST + 1];
            Place rest = place(NEVER, 0);
            for (int i = 0; i <= LIST; ++i) top[i] = rest;
            for (unsigned i = team; i < team + TEAM; ++i) {
                if (sooner(found[i], top[LIST])) {
                    insert(top, LIST + 1, found[i]);
                    insert(top, LIST + 1, found[THREADS + i]);
                    insert(&rest, 1, found[2 * THREADS + i]);
                }
            }
            insert(&rest, 1, top[LIST]);
            for (int i = 0; i < LIST; ++i) {
                list_machines[i * stride + task] = top[i].machine;
                list_times[i * stride + task] =
                    top[i].finish < NEVER ? times[(size_t)task * machines + top[i].machine] : NEVER;
            }
            list_machines[LIST * stride + task] = rest.machine;
            list_times[LIST * stride + task] = rest.finish;
            exact = candidate_of(rule, task, top[0], top[1], rest);
        }
        BARRIER;
    }

    const Candidate best = best_in_group(exact, all, few);
    if (THREAD == 0) new_candidates[GROUP] = best;
}
)";

std::string source(const char *prelude) {
    return "#define THREADS " + std::to_string(group_threads) + "\n#define TASKS " +
           std::to_string(group_tasks) + "\n#define LIST " + std::to_string(list_length) + prelude +
           body;
}

} // namespace

std::string opencl_source() {
    return source(opencl_prelude);
}

std::string cuda_source() {
    return source(cuda_prelude);
}

} // namespace hetsched::plan::batch::kernel
