// SPDX-License-Identifier: MIT
// What stands behind each of the program's addresses and handles. All of it is thread-safe, and is
// used inside the DriverCall that creates or destroys the thing.
#pragma once

#include "intercept/cuda/counting/card_memory.hpp"
#include "intercept/cuda/teardown.hpp"

namespace hetsched::intercept::cuda {

/// Counted bytes and obstacles to parking, which last as long as the object.
class Holding {
  public:
    Holding() = default;

    /// The bytes have been counted. `parent` is kept alive.
    Holding(CardMemory *card, std::uint64_t bytes, std::shared_ptr<Holding> parent = nullptr)
        : card_(card), bytes_(bytes), parent_(std::move(parent)) {}
    Holding(const Holding &) = delete;
    Holding &operator=(const Holding &) = delete;
    virtual ~Holding();

    void add(hetsched_obstacle obstacle);

    /// Memory of another process's, which is not counted here.
    static std::shared_ptr<Holding> imported();

    /// NVML's figure is not believed while it lives. Managed and imported memory may or may not be
    /// in that figure, and memory that is about to be counted would be counted twice.
    void set_unmeasurable();
    static bool any_unmeasurable();

  protected:
    CardMemory *card_ = nullptr;
    std::uint64_t bytes_ = 0;

  private:
    std::shared_ptr<Holding> parent_;
    std::atomic<unsigned> obstacles_ = 0; ///< a bit for each
    std::atomic<bool> unmeasurable_ = false;
};

/// An address or a handle. Those of different kinds may be equal.
struct Key {
    enum Kind {
        address,
        opened_address,
        array,
        mipmap,
        physical,
        pool,
        graph,
        graph_reserve,
        module,
        library,
        event,
        external_memory,
        external_semaphore,
        graphics,
        gl_buffer,
        egl_stream,
    };

    Key(Kind of, std::uint64_t number) : kind(of), value(number) {}
    Key(Kind of, const void *handle) : Key(of, reinterpret_cast<std::uintptr_t>(handle)) {}
    bool operator==(const Key &) const = default;

    Kind kind;
    std::uint64_t value;
};

namespace holdings {

struct Entry {
    std::shared_ptr<Holding> holding;
    Place owner; ///< the context that it ends with, if it has a card
    unsigned references = 1;
    std::uint64_t serial = 0;
};

/// For a new thing. Whatever had the key before is gone, since the driver has reused it.
void insert(Key key, std::shared_ptr<Holding> holding, Place owner = {});

/// Adds a reference, or inserts.
void retain(Key key, std::shared_ptr<Holding> holding, Place owner = {});

/// Null if there is none.
std::shared_ptr<Holding> find(Key key);

/// Puts an obstacle on a thing for the rest of its life. It need not have an entry.
void obstruct(Key key, hetsched_obstacle obstacle, Place owner = {});

/// Removes one reference, and returns it. Its holding is null if there is none.
Entry take(Key key);

/// Entries made so far have lower serial numbers.
std::uint64_t next_serial();
void erase_if(const std::function<bool(const Entry &)> &matches);

/// Makes a call that frees the thing. The entry goes first, because another thread may be given the
/// same key before the call has returned; but the bytes stay counted until it has.
template <typename... Args> Result destroy(Key key, Real &real, Args... args) {
    if (defer_at_exit([key, &real, args...] { destroy(key, real, args...); })) {
        return success;
    }
    const DriverCall inside;
    Entry entry = take(key);
    const Result result = real(args...);
    if (result != success && entry.holding) {
        retain(key, std::move(entry.holding), entry.owner);
    }
    return result;
}

} // namespace holdings

/// Puts an obstacle on the allocation in which the address lies.
void obstruct_allocation(Address address, hetsched_obstacle obstacle);

} // namespace hetsched::intercept::cuda
