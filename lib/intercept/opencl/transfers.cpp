// SPDX-License-Identifier: MIT
// The commands that copy, fill, map or move memory.
#include "intercept/opencl/extensions.hpp"
#include "intercept/opencl/launch.hpp"

#include <tuple>

namespace hetsched::intercept::opencl {
namespace {

/// Makes a call that copies, fills, maps or moves memory.
template <typename Call>
cl_int transfer(const Command &command, const Uses &uses, cl_event *event, Call call) {
    const std::shared_ptr<QueueLane> lane = QueueLane::of(command.queue);
    if (!lane) {
        return call();
    }
    note_use(lane->memory.footprint());
    return with_room(lane->memory, uses, [&] { return track(command, event, call); });
}

enum class Access { copies, maps };

/// The objects among a call's arguments.
template <typename... Args> Uses uses_in(Access access, Args... args) {
    Uses uses{.maps = access == Access::maps};
    const auto add = [&]<typename T>(T argument) {
        if constexpr (std::is_same_v<T, cl_mem> || std::is_same_v<T, void *> ||
                      std::is_same_v<T, const void *>) {
            uses.add(argument);
        }
    };
    (add(args), ...);
    return uses;
}

/// For a call whose last parameters are a wait list and an event, as all of them have.
template <typename Call, typename... Args>
cl_int transfer_with(Call call, const Uses &uses, cl_command_queue queue, Args... args) {
    constexpr std::size_t last = sizeof...(Args) - 1;
    const std::tuple arguments(args...);
    return transfer(
        {queue, wait_list(std::get<last - 2>(arguments), std::get<last - 1>(arguments))}, uses,
        std::get<last>(arguments), [&] { return call(queue, args...); });
}

template <auto entry, Access access, typename... Args>
void replace(cl_int (*&slot)(cl_command_queue, Args...)) {
    slot = [](cl_command_queue queue, Args... args) {
        return transfer_with(next.*entry, uses_in(access, args...), queue, args...);
    };
}

template <Access access, auto... entries> void wrap(cl_icd_dispatch &table) {
    (replace<entries, access>(table.*entries), ...);
}

/// An extension's function that has the parameters of one of the table's.
template <const char *name, Access access, typename... Args>
StandIn extension_like(cl_int (*function)(cl_command_queue, Args...)) {
    function = [](cl_command_queue queue, Args... args) {
        return transfer_with(reinterpret_cast<decltype(function)>(find_extension(queue, name)),
                             uses_in(access, args...), queue, args...);
    };
    return {name, function};
}

template <typename Map, typename... Args>
void *map_object(Map map, cl_int *status, cl_command_queue queue, Args... args) {
    void *mapped = nullptr;
    const auto call = [&](auto... all) {
        cl_int result = CL_SUCCESS;
        mapped = map(all..., &result);
        return result;
    };
    const cl_int result = transfer_with(call, uses_in(Access::maps, args...), queue, args...);
    if (status != nullptr) {
        *status = result;
    }
    return mapped;
}

void *map_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, cl_map_flags flags,
                 std::size_t offset, std::size_t size, cl_uint count, const cl_event *waits,
                 cl_event *event, cl_int *status) {
    return map_object(next.clEnqueueMapBuffer, status, queue, buffer, blocks, flags, offset, size,
                      count, waits, event);
}

void *map_image(cl_command_queue queue, cl_mem image, cl_bool blocks, cl_map_flags flags,
                const std::size_t *origin, const std::size_t *region, std::size_t *row_pitch,
                std::size_t *slice_pitch, cl_uint count, const cl_event *waits, cl_event *event,
                cl_int *status) {
    return map_object(next.clEnqueueMapImage, status, queue, image, blocks, flags, origin, region,
                      row_pitch, slice_pitch, count, waits, event);
}

template <typename T> Uses migrated(T *const *list, cl_uint count, cl_mem_migration_flags flags) {
    Uses uses;
    uses.add_each(list, (flags & CL_MIGRATE_MEM_OBJECT_HOST) == 0 ? count : 0);
    return uses;
}

cl_int migrate_objects(cl_command_queue queue, cl_uint length, const cl_mem *list,
                       cl_mem_migration_flags flags, cl_uint count, const cl_event *waits,
                       cl_event *event) {
    return transfer_with(next.clEnqueueMigrateMemObjects, migrated(list, length, flags), queue,
                         length, list, flags, count, waits, event);
}

cl_int migrate_pointers(cl_command_queue queue, cl_uint length, const void **list,
                        const std::size_t *sizes, cl_mem_migration_flags flags, cl_uint count,
                        const cl_event *waits, cl_event *event) {
    return transfer_with(next.clEnqueueSVMMigrateMem, migrated(list, length, flags), queue, length,
                         list, sizes, flags, count, waits, event);
}

constexpr char copy_intel_name[] = "clEnqueueMemcpyINTEL";
constexpr char fill_intel_name[] = "clEnqueueMemFillINTEL";
constexpr char copy_arm_name[] = "clEnqueueSVMMemcpyARM";
constexpr char fill_arm_name[] = "clEnqueueSVMMemFillARM";
constexpr char map_arm_name[] = "clEnqueueSVMMapARM";

} // namespace

std::vector<StandIn> transfer_extensions() {
    return {extension_like<copy_intel_name, Access::copies>(next.clEnqueueSVMMemcpy),
            extension_like<fill_intel_name, Access::copies>(next.clEnqueueSVMMemFill),
            extension_like<copy_arm_name, Access::copies>(next.clEnqueueSVMMemcpy),
            extension_like<fill_arm_name, Access::copies>(next.clEnqueueSVMMemFill),
            extension_like<map_arm_name, Access::maps>(next.clEnqueueSVMMap)};
}

void wrap_transfers(cl_icd_dispatch &table) {
    using T = cl_icd_dispatch;
    wrap<Access::copies, &T::clEnqueueReadBuffer, &T::clEnqueueWriteBuffer, &T::clEnqueueCopyBuffer,
         &T::clEnqueueReadBufferRect, &T::clEnqueueWriteBufferRect, &T::clEnqueueCopyBufferRect,
         &T::clEnqueueReadImage, &T::clEnqueueWriteImage, &T::clEnqueueCopyImage,
         &T::clEnqueueCopyImageToBuffer, &T::clEnqueueCopyBufferToImage, &T::clEnqueueFillBuffer,
         &T::clEnqueueFillImage, &T::clEnqueueSVMMemcpy, &T::clEnqueueSVMMemFill,
         &T::clEnqueueAcquireGLObjects, &T::clEnqueueReleaseGLObjects,
         &T::clEnqueueAcquireEGLObjectsKHR, &T::clEnqueueReleaseEGLObjectsKHR>(table);
    wrap<Access::maps, &T::clEnqueueUnmapMemObject, &T::clEnqueueSVMMap, &T::clEnqueueSVMUnmap>(
        table);
    table.clEnqueueMapBuffer = map_buffer;
    table.clEnqueueMapImage = map_image;
    table.clEnqueueMigrateMemObjects = migrate_objects;
    table.clEnqueueSVMMigrateMem = migrate_pointers;
}

} // namespace hetsched::intercept::opencl
