// SPDX-License-Identifier: MIT
#include "portable/crew.hpp"

#include "portable/board.hpp"
#include "portable/device.hpp"

#include <sched.h>

#include <list>
#include <thread>

namespace hetsched::portable::detail {
namespace {

/// A job that ends sooner is not worth a helper's connection to the host.
constexpr Seconds helper_delay{200e-6};

unsigned cores() {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0
               ? CPU_COUNT(&allowed)
               : std::max(std::thread::hardware_concurrency(), 1U);
}

/// A helper's progress is its own work. It has no state, since each piece goes back at once.
class Helping final : public untyped::Loaded {
  public:
    Helping(Board &board, std::unique_ptr<Executor> executor, Pace &pace, std::uint64_t &work)
        : board_(board), hand_{std::move(executor), pace, work}, work_(work) {}

    Progress step() override {
        const Progress job = board_.step(hand_);
        work_ = hand_.work;
        return {work_, work_ + (board_.is_closed() ? 0 : job.total - job.done)};
    }
    void save() override {}

  private:
    Board &board_;
    Board::Hand hand_;
    std::uint64_t &work_;
};

class Leading final : public untyped::Loaded {
  public:
    Leading(Venture &venture, std::unique_ptr<Executor> executor, Pace &pace)
        : venture_(venture),
          board_(venture.sequence, venture.tuning, venture.cursor), hand_{std::move(executor),
                                                                          pace} {}
    ~Leading() override { dismiss(); }

    Progress step() override {
        if (!std::exchange(hired_, true)) {
            hire();
        }
        return board_.step(hand_);
    }

    void save() override {
        dismiss();
        board_.throw_any_failure();
    }

  private:
    struct Helper {
        std::string unit; ///< empty for another slot of the CPU
        Report report{};
        std::thread thread{};
    };

    void hire();
    void start(const std::string &unit);
    void help(Helper &helper);
    void dismiss();

    Venture &venture_;
    Board board_;
    Board::Hand hand_;
    bool hired_ = false;
    std::list<Helper> helpers_;
};

void Leading::hire() {
    const Tuning &tuning = venture_.tuning;
    for (std::size_t i = 1; i < tuning.together.size(); ++i) {
        start(tuning.together[i]);
    }
    if (!hand_.executor->is_host()) {
        return;
    }
    std::uint64_t most_groups = 1;
    for (const Operation *operation : venture_.sequence.operations()) {
        most_groups = std::max(most_groups, operation->group_count());
    }
    const auto workers =
        std::min<std::uint64_t>(tuning.workers != 0 ? tuning.workers : cores(), most_groups);
    try {
        for (std::uint64_t i = 1; i < workers; ++i) {
            start("");
        }
    } catch (const std::system_error &) {
        // There are no more threads to be had, and fewer workers will do.
    }
}

void Leading::start(const std::string &unit) {
    Helper &helper = helpers_.emplace_back(Helper{unit});
    helper.thread = std::thread([this, &helper] {
        try {
            help(helper);
        } catch (...) {
            // The board knows of any failure within a piece, and a further slot is only a gain.
            if (!helper.unit.empty()) {
                board_.close(std::current_exception());
            }
        }
    });
}

void Leading::help(Helper &helper) {
    Options options(venture_.options);
    options.on_progress({}).state_file("").stop_when({}).steer({}).force_migration(false);
    options.cancel_when([this] { return board_.is_closed(); });
    if (helper.unit.empty()) {
        options.memory(0);
        board_.idle(helper_delay);
        if (board_.is_closed()) {
            return;
        }
    } else {
        options.on(helper.unit);
    }
    Pace pace(venture_.sequence.shapes());
    std::uint64_t work = 0;
    untyped::Task task(venture_.name);
    give_code(task, venture_, !helper.unit.empty(), [&](Kind, const Equip &equip) {
        return [&, equip](void *device, void *) {
            return std::make_unique<Helping>(board_, equip(device), pace, work);
        };
    });
    helper.report = task.run(
        {&work, [](const void *, std::ostream &) {}, [](void *, std::istream &) {}}, options);
}

void Leading::dismiss() {
    board_.close();
    for (; !helpers_.empty(); helpers_.pop_front()) {
        Helper &helper = helpers_.front();
        if (helper.thread.joinable()) {
            helper.thread.join();
        }
        std::ranges::copy_if(helper.report.units(), std::back_inserter(venture_.helpers),
                             [](const UnitReport &unit) { return unit.work != 0; });
    }
}

template <typename Device> Equip equip_on(const Sequence &sequence) {
    return [&](void *device) { return device_executor(*static_cast<Device *>(device), sequence); };
}

} // namespace

void give_code(untyped::Task &task, const Venture &venture, bool devices,
               const std::function<untyped::Loader(Kind, Equip)> &loader) {
    const Sequence &sequence = venture.sequence;
    if (venture.has_cpu_code) {
        task.on_cpu(
            loader(Kind::cpu, [&](void *) { return cpu_executor(sequence, venture.tuning); }),
            true);
    }
    if (devices && sequence.program() != nullptr) {
        task.on_opencl(opencl_source(*sequence.program()),
                       loader(Kind::opencl, equip_on<opencl::Device>(sequence)));
        task.warm_up_opencl([&](opencl::Device &device) { warm_up(device, sequence); });
        task.on_cuda(cuda_source(*sequence.program()),
                     loader(Kind::cuda, equip_on<cuda::Device>(sequence)));
    }
}

std::unique_ptr<untyped::Loaded> lead_crew(Venture &venture, std::unique_ptr<Executor> executor,
                                           Pace &pace) {
    return std::make_unique<Leading>(venture, std::move(executor), pace);
}

} // namespace hetsched::portable::detail
