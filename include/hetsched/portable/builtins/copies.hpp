// SPDX-License-Identifier: MIT
// Copies between global and local memory. Each work-item copies its share at once, and hetsched-clc
// makes wait_group_events a barrier.
#ifndef HETSCHED_PORTABLE_BUILTINS_COPIES_HPP
#define HETSCHED_PORTABLE_BUILTINS_COPIES_HPP

namespace hetsched::portable::language {

/// The stride is in global memory, which is the source if `to_local` is set.
template <typename WorkItem, typename T, typename Event>
HS_FUNCTION Event async_work_group_strided_copy(const WorkItem &item, bool to_local, T *to,
                                                const T *from, size_t count, size_t stride,
                                                Event event) {
    size_t first = 0;
    size_t items = 1;
    HS_UNROLL for (uint d = 0; d < 3; ++d) {
        first += items * hs_get_local_id(item, d);
        items *= hs_get_local_size(item, d);
    }
    for (size_t i = first; i < count; i += items) {
        to[to_local ? i : i * stride] = from[to_local ? i * stride : i];
    }
    return event;
}

template <typename WorkItem, typename T, typename Event>
HS_FUNCTION Event async_work_group_copy(const WorkItem &item, bool to_local, T *to, const T *from,
                                        size_t count, Event event) {
    return async_work_group_strided_copy(item, to_local, to, from, count, 1, event);
}

/// This is only a hint.
HS_FUNCTION void prefetch(const void *, size_t) {}

} // namespace hetsched::portable::language

#endif
