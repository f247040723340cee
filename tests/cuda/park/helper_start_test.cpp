// SPDX-License-Identifier: MIT
// How hetsched-park starts and ends beside a program.
#include "cuda/park/fixture.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

namespace hetsched::test {
namespace {

TEST(ParkHelper, NamesWhatIsMissing) {
    const ParkMachine machine;
    machine.in_process([&] {
        const auto expect = [](const std::string &helper, const std::string &driver,
                               hetsched_obstacle obstacle, const std::string &why) {
            park::HelperClient client(helper, driver);
            EXPECT_EQ(client.park(MiB, 1s), obstacle) << why;
            EXPECT_THAT(client.why(), HasSubstr(why));
            EXPECT_FALSE(client.lost());
        };
        const std::string none = machine.dir.file("none");
        expect(none, machine.driver, HETSCHED_OBSTACLE_HELPER, "No such file");
        expect(machine.helper_program, none, HETSCHED_OBSTACLE_HELPER, "cannot load the driver");
        expect(machine.helper_program, machine.driver, HETSCHED_OBSTACLE_DRIVER,
               "cuCheckpointProcessGetState gave");
        setenv("CUDA_DOUBLE_VERSION", "12040", 1);
        expect(machine.helper_program, machine.driver, HETSCHED_OBSTACLE_DRIVER,
               "no checkpoint calls");
    });
}

TEST(ParkHelper, StartsUnseenByTheProgram) {
    const ParkMachine machine;
    machine.in_process([&] {
        Subject subject(machine);
        static std::atomic<int> surprises;
        std::signal(SIGCHLD, [](int) { ++surprises; });
        pthread_atfork([] { ++surprises; }, nullptr, nullptr);
        setenv("LD_PRELOAD", "libm.so.6", 1);
        std::array<int, 2> ends{};
        ASSERT_EQ(pipe2(ends.data(), O_NONBLOCK), 0);
        subject.expect_round_trip();

        const pid_t helper = machine.helper();
        const std::string folder = "/proc/" + std::to_string(helper);
        EXPECT_EQ(getsid(helper), helper);
        EXPECT_THAT(read_file(folder + "/environ"), testing::Not(HasSubstr("LD_PRELOAD")));
        EXPECT_EQ(fs::read_symlink(folder + "/fd/2"), "/dev/null");
        close(ends[1]);
        char byte = 0;
        EXPECT_EQ(read(ends[0], &byte, 1), 0) << "the helper has the program's pipe open";
        kill(helper, SIGKILL);
        subject.expect_round_trip();
        EXPECT_EQ(waitpid(-1, nullptr, WNOHANG | __WALL), -1);
        EXPECT_EQ(surprises, 0);
    });
}

TEST(ParkHelper, StartsAgainIfTheProgramClosesItsSocket) {
    const ParkMachine machine;
    machine.in_process([&] {
        Subject subject(machine);
        ASSERT_EQ(subject.park(), HETSCHED_OBSTACLE_NONE);
        const pid_t first = machine.helper();
        const std::string own_file = machine.dir.file("own");
        const Fd own(open(own_file.c_str(), O_RDWR | O_CREAT, 0600));
        int replaced = -1;
        for (int fd = 3; fd < 100; ++fd) {
            int type = 0;
            socklen_t size = sizeof type;
            if (getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &size) == 0 && type == SOCK_SEQPACKET) {
                replaced = dup2(own.get(), fd);
            }
        }
        subject.expect_restored();
        EXPECT_NE(machine.helper(), first);
        EXPECT_EQ(write(replaced, "x", 1), 1);
        EXPECT_EQ(read_file(own_file), "x");
    });
}

TEST(ParkHelper, EndsWithTheProcessThoughAChildHasItsSocket) {
    const ParkMachine machine;
    const Process process = machine.start([&] {
        Subject subject(machine);
        subject.expect_round_trip();
        if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0) { // which runs no fork handler
            while (true) {
                syscall(SYS_ppoll, nullptr, 0, nullptr, nullptr);
            }
        }
        machine.announce("cloned");
        pause();
    });
    ASSERT_TRUE(machine.awaits("cloned"));
    const pid_t helper = machine.helper();
    kill(process.pid(), SIGKILL);
    EXPECT_TRUE(eventually([&] { return has_ended(helper); }));
}

TEST(ParkHelper, TakesAReusedPidForAnotherProcess) {
    const Process process = Process::spawn({"sleep", "600"});
    park::ProcessId earlier = park::ProcessId::of(process.pid());
    EXPECT_EQ(earlier.state(), park::ProcessId::State::running);
    --earlier.start_time;
    EXPECT_EQ(earlier.state(), park::ProcessId::State::gone);
    earlier.signal(SIGKILL);
    process.signal(SIGTERM);
    EXPECT_EQ(process.wait(), 128 + SIGTERM);
}

} // namespace
} // namespace hetsched::test
