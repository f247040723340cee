// SPDX-License-Identifier: MIT
#include "intercept/opencl/objects.hpp"

#include "base/fork.hpp"
#include "intercept/opencl/dispatch.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

namespace hetsched::intercept::opencl::objects {
namespace {

struct Object {
    std::uint64_t serial = 0;
    ObjectInfo info{};
    std::vector<Footprint *> places{};
    bool deferred = false;
    std::optional<ObjectId> parent{}; ///< only a view has one
    /// The program's, and one for each view. An object with none is abandoned.
    unsigned references = 1;
    bool watched = false;

    [[nodiscard]] bool is_in(const Footprint &footprint) const {
        return std::ranges::count(places, &footprint) != 0;
    }
};

/// The driver is never called under the lock, which its callbacks take.
struct Registry {
    using Entry = std::map<const void *, Object>::iterator;

    std::mutex mutex;
    std::map<const void *, Object> all;
    std::uint64_t made = 0;
    std::set<ObjectId> abandoned;
    std::set<ObjectId> unplaced;
    std::atomic<std::size_t> abandoned_count = 0;
    std::atomic<std::size_t> deferred_count = 0;
    std::atomic<std::size_t> opaque_count = 0; ///< of those that are deferred

    static ObjectId id_of(Entry entry) { return {entry->first, entry->second.serial}; }

    Entry entry_of(ObjectId id) {
        const auto found = all.find(id.address);
        return found != all.end() && found->second.serial == id.serial ? found : all.end();
    }

    Entry entry_at(const void *address) {
        auto entry = all.upper_bound(address);
        if (entry == all.begin()) {
            return all.end();
        }
        const ObjectInfo &info = (--entry)->second.info;
        const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(address) -
                                      reinterpret_cast<std::uintptr_t>(entry->first);
        return offset < (info.handle == Handle::mem_object ? 1 : info.bytes) ? entry : all.end();
    }

    /// The driver has given the address out again, so what had it is gone, even if it has yet to
    /// say.
    ObjectId insert(const void *address, Object object) {
        erase(all.find(address));
        object.serial = ++made;
        const ObjectId id{address, object.serial};
        if (object.deferred) {
            unplaced.insert(id);
            ++deferred_count;
            opaque_count += object.info.handle == Handle::opaque_pointer ? 1 : 0;
        }
        all.emplace(address, std::move(object));
        return id;
    }

    void erase(Entry entry) {
        if (entry == all.end()) {
            return;
        }
        const ObjectId id = id_of(entry);
        const Object object = std::move(entry->second);
        all.erase(entry);
        for (Footprint *footprint : object.places) {
            release(*footprint, object.info.bytes);
        }
        abandoned_count -= abandoned.erase(id);
        if (object.deferred) {
            unplaced.erase(id);
            --deferred_count;
            opaque_count -= object.info.handle == Handle::opaque_pointer ? 1 : 0;
        }
        if (object.parent) {
            unreference(entry_of(*object.parent));
        }
    }

    void reference(Entry entry) {
        if (entry != all.end() && entry->second.references++ == 0) {
            abandoned_count -= abandoned.erase(id_of(entry));
        }
    }

    void unreference(Entry entry) {
        if (entry == all.end() || entry->second.references == 0 ||
            --entry->second.references != 0) {
            return;
        }
        if (entry->second.watched) {
            abandoned.insert(id_of(entry));
            ++abandoned_count;
        } else {
            erase(entry);
        }
    }
};

Registry &registry() {
    return detail::per_process<Registry>();
}

template <typename Action> auto with_registry(Action action) {
    Registry &known = registry();
    const std::lock_guard lock(known.mutex);
    return action(known);
}

} // namespace

ObjectId add(const void *address, const ObjectInfo &info, Footprint *home) {
    Object object{.info = info, .deferred = home == nullptr};
    if (home != nullptr) {
        object.places.push_back(home);
    }
    return with_registry([&](Registry &known) { return known.insert(address, std::move(object)); });
}

void add_view(cl_mem view, const void *parent) {
    with_registry([&](Registry &known) {
        if (const auto found = known.entry_at(parent); found != known.all.end()) {
            known.reference(found);
            known.insert(view, {.parent = Registry::id_of(found)});
        }
    });
}

void watch(cl_mem object, ObjectId id) {
    const auto notify = [](cl_mem gone, void *serial) {
        destroyed({gone, *std::unique_ptr<std::uint64_t>(static_cast<std::uint64_t *>(serial))});
    };
    auto *serial = new std::uint64_t(id.serial);
    if (!driver_has<&cl_icd_dispatch::clSetMemObjectDestructorCallback>(object) ||
        next.clSetMemObjectDestructorCallback(object, notify, serial) != CL_SUCCESS) {
        delete serial;
        return;
    }
    with_registry([&](Registry &known) {
        if (const auto found = known.entry_of(id); found != known.all.end()) {
            found->second.watched = true;
        }
    });
}

void retained(cl_mem object) {
    with_registry([&](Registry &known) { known.reference(known.all.find(object)); });
}

void before_release(cl_mem object) {
    with_registry([&](Registry &known) { known.unreference(known.all.find(object)); });
}

void abandon(ObjectId id) {
    with_registry([&](Registry &known) {
        if (const auto found = known.entry_of(id); found != known.all.end()) {
            found->second.watched = true;
            known.unreference(found);
        }
    });
}

void destroyed(ObjectId id) {
    with_registry([&](Registry &known) { known.erase(known.entry_of(id)); });
}

void context_destroyed(cl_context context) {
    with_registry([&](Registry &known) {
        for (auto entry = known.all.begin(); entry != known.all.end();) {
            const ObjectInfo &info = entry->second.info;
            const auto current = entry++;
            if (info.context == context && info.handle != Handle::mem_object) {
                known.erase(current);
            }
        }
    });
}

std::optional<ObjectId> find(const void *address) {
    return with_registry([&](Registry &known) -> std::optional<ObjectId> {
        for (auto entry = known.entry_at(address); entry != known.all.end();) {
            const std::optional<ObjectId> parent = entry->second.parent;
            if (!parent) {
                return Registry::id_of(entry);
            }
            entry = known.entry_of(*parent);
        }
        return std::nullopt;
    });
}

std::optional<ObjectId> find_pointer(cl_context context, const void *address) {
    return with_registry([&](Registry &known) {
        const auto found = known.all.find(address);
        return found != known.all.end() && found->second.info.handle != Handle::mem_object &&
                       found->second.info.context == context
                   ? std::optional(Registry::id_of(found))
                   : std::nullopt;
    });
}

bool any_abandoned() {
    return registry().abandoned_count != 0;
}

bool any_deferred() {
    return registry().deferred_count != 0;
}

std::vector<Found> abandoned_in(const Footprint &footprint) {
    return with_registry([&](Registry &known) {
        std::vector<Found> found;
        for (const ObjectId &id : known.abandoned) {
            if (const Object &object = known.all.at(id.address); object.is_in(footprint)) {
                found.push_back({id, object.info});
            }
        }
        return found;
    });
}

ObjectIds unplaced(cl_command_queue queue, bool only_opaque) {
    cl_context context = nullptr;
    if ((only_opaque ? registry().opaque_count : registry().deferred_count) == 0 ||
        queue == nullptr ||
        !query_value(next.clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT, context)) {
        return {};
    }
    return with_registry([&](Registry &known) {
        ObjectIds found;
        for (const ObjectId &id : known.unplaced) {
            const ObjectInfo &info = known.all.at(id.address).info;
            if (info.context == context &&
                (!only_opaque || info.handle == Handle::opaque_pointer)) {
                found.push_back(id);
            }
        }
        return found;
    });
}

std::vector<Found> missing_from(const Footprint &footprint, ObjectIds ids) {
    std::ranges::sort(ids);
    ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
    return with_registry([&](Registry &known) {
        std::vector<Found> found;
        for (const ObjectId &id : ids) {
            if (const auto entry = known.entry_of(id); entry != known.all.end() &&
                                                       entry->second.deferred &&
                                                       !entry->second.is_in(footprint)) {
                found.push_back({id, entry->second.info});
            }
        }
        return found;
    });
}

bool place(ObjectId id, Footprint &footprint) {
    return with_registry([&](Registry &known) {
        const auto entry = known.entry_of(id);
        if (entry == known.all.end() || entry->second.is_in(footprint)) {
            return false;
        }
        entry->second.places.push_back(&footprint);
        known.unplaced.erase(id);
        return true;
    });
}

} // namespace hetsched::intercept::opencl::objects
