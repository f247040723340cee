// SPDX-License-Identifier: MIT
#include "memory_user.hpp"

#include "intercept/memory/bytes.hpp"

#include <sys/mman.h>

#include <condition_variable>
#include <mutex>
#include <stdexcept>

namespace hetsched::test {
namespace {

using namespace intercept;
using namespace std::chrono_literals;

template <typename T> T &make_shared_between_processes() {
    void *memory =
        mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        throw std::bad_alloc();
    }
    return *new (memory) T;
}

Driver *the_driver;
DriverProcess *own;

std::uint64_t size_on(const DriverProcess &process, std::size_t card) {
    return process.allocated[card] + (card == 0 ? process.context.load() : 0);
}

template <typename Function> auto with_cards_locked(Function function) {
    while (the_driver->locked.exchange(true)) {
        std::this_thread::yield();
    }
    const auto result = function();
    the_driver->locked = false;
    return result;
}

std::size_t card_of(const Device &device) {
    return device.id.uuid.back() - '0';
}

class FakeSource final : public MemorySource {
  public:
    explicit FakeSource(std::size_t card) : card_(card) {}

    std::optional<DeviceMemory> query() override {
        check();
        return own->can_query ? std::optional(DeviceMemory{the_driver->free(card_), card_size})
                              : std::nullopt;
    }
    std::optional<std::uint64_t> measure() override {
        check();
        return own->can_measure ? std::optional(size_on(*own, card_)) : std::nullopt;
    }
    void recount() override {
        check();
        if (const std::uint64_t bytes = own->pool.exchange(0)) {
            own->allocated[card_] -= bytes;
            adjust(program::footprint(card_), -static_cast<std::int64_t>(bytes));
        }
    }

  private:
    static void check() {
        if (own->parked) {
            own->misused = true;
        }
    }

    std::size_t card_;
};

/// The memory thread uses them while the process exits.
auto &fake_sources = *new std::array{FakeSource(0), FakeSource(1)};

/// As with the real driver, a restore that does not fit is final.
class FakeParker final : public Parker {
  public:
    /// Makes a call of the program, once the process is not parked.
    template <typename Function> auto call(Function function) {
        std::unique_lock lock(mutex_);
        ++waiting_;
        while (own->parked) {
            wake_memory();
            restored_.wait(lock);
        }
        --waiting_;
        last_use_ = Clock::now();
        return function();
    }

    hetsched_obstacle obstacle() override { return own->obstacle; }
    Clock::time_point last_use() override { return last_use_; }
    void prepare() override { ++own->prepares; }
    bool wanted() override { return waiting_ != 0; }

    hetsched_obstacle park(std::uint64_t /*bytes*/, Time /*patience*/,
                           Clock::time_point unused_since) override {
        std::this_thread::sleep_for(1ms);
        const std::lock_guard lock(mutex_);
        if (last_use() > unused_since || waiting_ != 0) {
            return HETSCHED_OBSTACLE_BUSY;
        }
        if (own->park_failure == HETSCHED_OBSTACLE_NONE) {
            own->parked = true;
            ++own->parks;
        }
        return own->park_failure;
    }

    std::optional<std::uint64_t> free_bytes(const Device &device) override {
        return the_driver->free(card_of(device));
    }

    Restored restore(std::span<const Need> needs) override {
        for (const Need &need : needs) {
            if (free_bytes(need.device) < need.bytes) {
                return Restored::not_yet;
            }
        }
        ++own->restores_begun;
        while (own->restore_hangs) {
            std::this_thread::sleep_for(1ms);
        }
        const std::lock_guard lock(mutex_);
        restored_.notify_all();
        return with_cards_locked([] {
            own->lost = own->restore_fails || the_driver->free(0) < size_on(*own, 0) ||
                        the_driver->free(1) < size_on(*own, 1);
            if (own->lost) {
                own->allocated[0] = own->allocated[1] = own->context = 0;
            }
            own->parked = false;
            return own->lost ? Restored::lost : Restored::done;
        });
    }

  private:
    std::mutex mutex_;
    std::condition_variable restored_;
    std::atomic<unsigned> waiting_ = 0;
    std::atomic<Clock::time_point> last_use_ = Clock::now();
};

FakeParker *fake_parker;

} // namespace

Driver &Driver::create() {
    return make_shared_between_processes<Driver>();
}

void Driver::destroy() {
    munmap(this, sizeof *this);
}

Device Driver::device(std::size_t card) const {
    return {HETSCHED_KIND_CUDA,
            {"uuid:test-" + std::to_string(test) + "-" + std::to_string(card), "", ""}};
}

std::uint64_t Driver::free(std::size_t card) const {
    std::uint64_t used = card == 0 ? outsider.load() : 0;
    for (const DriverProcess &process : processes) {
        used += process.parked ? 0 : size_on(process, card);
    }
    return minus(card_size, used);
}

Footprint &program::footprint(std::size_t card) {
    thread_local std::array<Footprint *, card_count> known{};
    if (known[card] == nullptr) {
        known[card] = &footprint_for(the_driver->device(card), fake_sources[card]);
    }
    return *known[card];
}

bool program::allocate(std::uint64_t bytes, std::size_t card, Patience patience) {
    const auto take = [&] {
        ++own->driver_calls;
        const bool fits = bytes <= minus(the_driver->free(card), the_driver->fragmented);
        own->allocated[card] += fits ? bytes : 0;
        return fits;
    };
    for (Allocation allocation(footprint(card), bytes, patience); allocation.admit();) {
        for (++own->admitted; own->allocation_hangs;) {
            std::this_thread::sleep_for(1ms);
        }
        if (fake_parker->call([&] { return with_cards_locked(take); })) {
            allocation.commit(bytes);
            return true;
        }
    }
    return false;
}

bool program::allocate_or_retry(std::uint64_t bytes, std::size_t card) {
    const bool first = allocate(bytes, card);
    return first || allocate(bytes, card);
}

bool program::free(std::uint64_t bytes, std::size_t card) {
    fake_parker->call([&] { return own->allocated[card] -= bytes; });
    release(footprint(card), bytes);
    return true;
}

bool program::use() {
    return fake_parker->call([] { return !own->lost; });
}

DeviceMemory program::memory() {
    return reported_memory(footprint(), {the_driver->free(0), card_size});
}

std::uint64_t MemoryUser::Call::result() const {
    if (!support::eventually([&] { return done(); })) {
        throw std::runtime_error("the call did not return");
    }
    return result_;
}

int MemoryUser::serve(Driver &driver, DriverProcess &state, Calls &calls) {
    the_driver = &driver;
    own = &state;
    fake_parker = new FakeParker;
    set_parker(*fake_parker);
    for (Call &call : calls.calls) {
        while (sem_wait(&calls.posted) != 0) {
        }
        std::thread([&call] {
            call.result_ = call.function_();
            call.done_ = true;
        }).detach();
    }
    return 1;
}

MemoryUser::MemoryUser(Driver &driver, const support::Options &options)
    : state(driver.processes.at(driver.started++)), calls_(make_shared_between_processes<Calls>()),
      process_([&] {
          sem_init(&calls_.posted, 1, 0);
          return support::Process::fork([&] { return serve(driver, state, calls_); }, options);
      }()) {}

MemoryUser::~MemoryUser() {
    state.allocated[0] = state.allocated[1] = state.context = 0;
    munmap(&calls_, sizeof calls_);
}

const MemoryUser::Call &MemoryUser::post(std::uint64_t (*function)()) {
    Call &call = calls_.calls.at(calls_.count++);
    call.function_ = function;
    sem_post(&calls_.posted);
    return call;
}

bool MemoryUser::says(std::string_view text) const {
    return support::eventually([&] { return process_.err().find(text) != std::string::npos; });
}

} // namespace hetsched::test
