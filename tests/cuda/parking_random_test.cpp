// SPDX-License-Identifier: MIT
// Random allocations, frees, launches, parks and kills among eight processes that do not fit on the
// card together. The seed fixes what each process is asked to do, but not how they interleave.
//
//   PARKING_SEED        1 by default
//   PARKING_OPERATIONS  10,000 by default; 400 on the module, since guests are emulated
#include "cuda/parking_fixture.hpp"

#include <future>
#include <random>

namespace hetsched::test {
namespace {

constexpr int random_processes = 8;
constexpr std::uint64_t random_card_bytes = 256 * MiB;
constexpr std::uint64_t random_context_bytes = 2 * MiB;
constexpr int buffer_ids = 4;
/// A turn is many times as long as a park, which is slow on a loaded machine.
constexpr Duration longest_turns = 4min;

int number_from(const char *variable, int otherwise) {
    const char *given = std::getenv(variable);
    return given != nullptr ? std::stoi(given) : otherwise;
}

/// Gives one process its operations, and starts another whenever it has killed that one.
class RandomUser {
  public:
    RandomUser(const ParkingMachine &machine, unsigned seed, int index)
        : machine_(machine), plan_(as_user(index % 3)), chance_(seed * random_processes + index) {
        plan_.card.reset(); // its context may have to wait for a turn
    }

    /// Throws at the first wrong answer, or if there is none.
    void run(int operations, const std::atomic<bool> &give_up) {
        for (int done = 0; done < operations && !give_up; ++done) {
            if (!job_) {
                job_.emplace(machine_.programs, plan_);
                must("use 0");
                held_ = {};
            }
            operate();
        }
        if (job_ && !give_up) {
            must("check");
        }
        job_.reset();
    }

  private:
    unsigned below(unsigned bound) { return chance_() % bound; }

    void must(const std::string &command) { job_->must(command, longest_turns); }

    void operate() {
        const unsigned kind = below(1000);
        const int id = static_cast<int>(below(buffer_ids));
        const std::uint64_t bytes = below(4) == 0 ? 1 + below(8192) : (1 + below(80)) * MiB;
        const int tries = below(8) == 0 ? 2 : 1;
        if (kind < 3) {
            job_->send(alloc(buffer_ids, bytes));
            std::this_thread::sleep_for(std::chrono::microseconds(bytes % 997));
            job_.reset();
        } else if (kind < 6) {
            kill_helper();
        } else if (kind < 16) {
            // It fails if the host has not heard of the job's memory yet.
            static_cast<void>(
                machine_.host.ctl({"park", "--wait", "0", std::to_string(job_->pid())}));
        } else if (kind < 100) {
            std::this_thread::sleep_for(10ms); // long enough to count as idle
            must("check copy");
        } else if (kind < 500 && held_.at(id)) {
            must("check");
            must("free " + std::to_string(id));
            held_.at(id) = false;
        } else if (kind < 500) {
            const int code = job_->ask(alloc(id, bytes, tries), longest_turns).code;
            if (code != 0 && code != MemoryJob::out_of_memory) {
                throw std::runtime_error("an allocation gave " + std::to_string(code) + ": " +
                                         job_->process().err());
            }
            held_.at(id) = code == 0;
        } else {
            must(kind < 900 ? "add" : "launch 100");
        }
    }

    void kill_helper() const {
        if (const pid_t helper = machine_.memory.record(job_->pid()).caller;
            helper != 0 && machine_.memory.is_alive(helper)) {
            kill(helper, SIGKILL);
        }
    }

    const ParkingMachine &machine_;
    JobPlan plan_;
    std::mt19937 chance_;
    std::optional<MemoryJob> job_;
    std::array<bool, buffer_ids> held_{};
};

TEST(RandomRun, LosesNoJobAndNoData) {
    const unsigned seed = number_from("PARKING_SEED", 1);
    const bool in_guest = Host::default_kind() == Host::Kind::kernel;
    const int operations = number_from("PARKING_OPERATIONS", in_guest ? 400 : 10'000);
    SCOPED_TRACE("PARKING_SEED=" + std::to_string(seed));
    card::MemoryParameters parameters = usual_card;
    parameters.total = random_card_bytes;
    parameters.context = random_context_bytes;
    const ParkingMachine machine(parameters);
    machine.set("--park-after", "5ms");

    std::atomic<bool> give_up = false;
    std::vector<std::future<std::string>> failures;
    failures.reserve(random_processes);
    for (int index = 0; index < random_processes; ++index) {
        failures.push_back(std::async(std::launch::async, [&, index]() -> std::string {
            RandomUser user(machine, seed, index);
            try {
                user.run(operations / random_processes, give_up);
                return {};
            } catch (const std::runtime_error &error) {
                give_up = true;
                return error.what() + ('\n' + machine.host.ctl({"status"}).out);
            }
        }));
    }
    for (auto &failure : failures) {
        EXPECT_EQ(failure.get(), "");
    }
    RecordProperty("parks", static_cast<int>(machine.memory.passed(Step::checkpointed)));
    EXPECT_GT(machine.memory.passed(Step::checkpointed), operations / 500);
    EXPECT_TRUE(eventually([&] {
        const nlohmann::json unit = machine.host.unit("gpu0");
        return unit.at("memory_used_bytes") == 0 && unit.at("memory_parked_bytes") == 0 &&
               machine.memory.free_bytes() == random_card_bytes;
    }));
}

} // namespace
} // namespace hetsched::test
