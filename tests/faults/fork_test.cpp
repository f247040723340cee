// SPDX-License-Identifier: MIT
// Programs that fork or exec.
#include "faults/fixture.hpp"

#include <hetsched/hetsched.h>
#include <sys/syscall.h>

namespace hetsched::faults {
namespace {

/// An assertion for forked children: its exception ends the child with a message.
void require(bool condition, const char *what) {
    if (!condition) {
        throw std::runtime_error(std::string(what) + " failed: " + hetsched_last_error());
    }
}

class Forks : public OnHost {
  protected:
    /// Shared between the test and the program under test.
    struct SharedState {
        std::atomic<pid_t> child;
        std::atomic<bool> ready, go;
    };

    [[nodiscard]] hetsched_grant *acquire() const {
        hetsched_grant *grant = nullptr;
        require(hetsched_acquire(spec.unit.c_str(), &grant) == 0, "hetsched_acquire");
        return grant;
    }

    void wait_for_test() const {
        state->ready = true;
        require(eventually([this] { return state->go.load(); }), "waiting for the test");
    }

    [[nodiscard]] bool program_is_ready() const {
        return eventually([this] { return state->ready.load(); });
    }

    /// Runs `body` in a child of the calling program, and passes its failure on.
    int in_child(const std::function<void()> &body) const {
        const Process child = Process::fork([&] {
            state->child = getpid();
            body();
            return 0;
        });
        const support::Result ended = child.finish();
        std::fputs(ended.err.c_str(), stderr);
        return ended.status;
    }

    void expect_success(const Process &program) const {
        state->go = true;
        const support::Result ended = program.finish();
        EXPECT_EQ(ended.status, 0);
        EXPECT_EQ(ended.err, "");
    }

    // Under "wait" the library also holds a file lock, which must not leak either.
    const JobSpec spec{host.add_unit(HETSCHED_OVERRUN_WAIT, no_hold_limit), make_device()};
    const std::shared_ptr<SharedState> state = make_shared_with_children<SharedState>();
};

TEST_F(Forks, AWorkerIsCountedAsItselfBeforeAndAfterItsParentsFirstUse) {
    for (const bool used : {false, true}) {
        state->ready = state->go = false;
        const Process program = Process::fork([&] {
            if (used) {
                hetsched_release(acquire());
            }
            const int status = in_child([this] {
                hetsched_grant *grant = acquire();
                wait_for_test();
                hetsched_release(grant);
            });
            hetsched_release(acquire());
            return status;
        });
        ASSERT_TRUE(program_is_ready()) << program.err();
        EXPECT_EQ(host.task_of(state->child).state, HETSCHED_STATE_RUNNING);
        EXPECT_EQ(host.task_of(program.pid()).id, 0);
        expect_success(program);
    }
}

TEST_F(Forks, AChildCanNeitherUseNorReleaseItsParentsGrant) {
    const Process program = Process::fork([&] {
        hetsched_grant *grant = acquire();
        const int status = in_child([&] {
            require(hetsched_checkpoint(grant) == -EBADFD, "refusing the parent's grant");
            hetsched_release(grant);
        });
        wait_for_test();
        require(hetsched_checkpoint(grant) == 0, "the parent's checkpoint");
        hetsched_release(grant);
        return status;
    });
    ASSERT_TRUE(program_is_ready()) << program.err();
    const Job next(spec);
    EXPECT_TRUE(host.becomes(next.pid(), HETSCHED_STATE_WAITING));
    EXPECT_EQ(host.task_of(program.pid()).state, HETSCHED_STATE_RUNNING);
    next.ask_to_finish();
    expect_success(program);
    EXPECT_EQ(next.finish(), correct_result);
}

TEST_F(Forks, AHoldersChildQueuesLikeAnyoneElse) {
    const Process program = Process::fork([&] {
        hetsched_grant *grant = acquire();
        const Job child(spec);
        state->child = child.pid();
        wait_for_test();
        hetsched_release(grant);
        require(child.finish() == correct_result, "the child's job");
        return 0;
    });
    ASSERT_TRUE(program_is_ready()) << program.err();
    EXPECT_TRUE(host.becomes(state->child, HETSCHED_STATE_WAITING));
    expect_success(program);
}

TEST_F(Forks, AChildThatOutlivesItsParentDoesNotKeepTheSlot) {
    // The bare system call runs no fork handlers, so that child keeps every descriptor.
    for (const bool bare : {false, true}) {
        state->ready = false;
        const Process program = Process::fork([&] {
            std::ignore = acquire();
            const long child = bare ? syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) : fork();
            require(child >= 0, "fork");
            if (child != 0) {
                state->child = static_cast<pid_t>(child);
                state->ready = true;
            }
            return pause();
        });
        ASSERT_TRUE(program_is_ready()) << program.err();
        const Job next(spec);
        ASSERT_TRUE(host.becomes(next.pid(), HETSCHED_STATE_WAITING));
        program.signal(SIGKILL);
        EXPECT_EQ(next.finish(), correct_result) << (bare ? "clone" : "fork");
        EXPECT_EQ(kill(state->child, 0), 0);
    }
}

TEST_F(Forks, ExecGivesTheSlotUp) {
    const Process program = Process::fork([&] {
        std::ignore = acquire();
        wait_for_test();
        return execlp("sleep", "sleep", "600", nullptr);
    });
    ASSERT_TRUE(program_is_ready()) << program.err();
    const Job next(spec);
    ASSERT_TRUE(host.becomes(next.pid(), HETSCHED_STATE_WAITING));
    state->go = true;
    EXPECT_EQ(next.finish(), correct_result);
    EXPECT_TRUE(host.empties());
    EXPECT_TRUE(program.running());
}

} // namespace
} // namespace hetsched::faults
