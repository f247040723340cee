// SPDX-License-Identifier: MIT
// Every way to share memory or events with another process or API. The driver's checkpoint does not
// survive any, so each is an obstacle for as long as the shared thing lives. Imported memory is
// counted by the process that allocated it.
#include "intercept/cuda/counting/holdings.hpp"
#include "intercept/cuda/counting/hooks.hpp"

namespace hetsched::intercept::cuda {
namespace {

enum class EndsWith { context, process };

Place owner_for(EndsWith end) {
    return end == EndsWith::context ? Place::current() : Place{};
}

template <typename... Args> Result export_thing(Key key, EndsWith end, Real &real, Args... args) {
    const DriverCall inside;
    const Result result = real(args...);
    if (result == success) {
        holdings::obstruct(key, HETSCHED_OBSTACLE_SHARED, owner_for(end));
    }
    return result;
}

/// Importing a thing again may give the same handle, with another reference.
template <typename Handle, typename... Args>
Result import_thing(Key::Kind kind, EndsWith end, Real &real, Handle *handle, Args... args) {
    const DriverCall inside;
    const Result result = real(handle, args...);
    if (result == success) {
        holdings::retain({kind, *handle}, Holding::imported(), owner_for(end));
    }
    return result;
}

template <typename... Args> Result register_graphics(Real &real, void **resource, Args... args) {
    return import_thing(Key::graphics, EndsWith::context, real, resource, args...);
}

template <typename... Args> Result connect_egl(Real &real, void **connection, Args... args) {
    return import_thing(Key::egl_stream, EndsWith::context, real, connection, args...);
}

Result disconnect_egl(Real &real, void **connection) {
    const DriverCall not_deferred; // the pointer would not last
    return holdings::destroy({Key::egl_stream, connection != nullptr ? *connection : nullptr}, real,
                             connection);
}

template <typename Handle> Result close_thing(Key::Kind kind, Real &real, Handle handle) {
    return holdings::destroy({kind, handle}, real, handle);
}

} // namespace

Result cuIpcGetMemHandle(IpcHandle *handle, Address address) {
    const DriverCall inside;
    const Result result = HETSCHED_REAL(cuIpcGetMemHandle)(handle, address);
    if (result == success) {
        obstruct_allocation(address, HETSCHED_OBSTACLE_SHARED);
    }
    return result;
}

Result cuIpcOpenMemHandle(Address *address, IpcHandle handle, unsigned flags) {
    return import_thing(Key::opened_address, EndsWith::context, HETSCHED_REAL(cuIpcOpenMemHandle),
                        address, handle, flags);
}

Result cuIpcOpenMemHandle_v2(Address *address, IpcHandle handle, unsigned flags) {
    return import_thing(Key::opened_address, EndsWith::context,
                        HETSCHED_REAL(cuIpcOpenMemHandle_v2), address, handle, flags);
}

Result cuIpcCloseMemHandle(Address address) {
    return close_thing(Key::opened_address, HETSCHED_REAL(cuIpcCloseMemHandle), address);
}

Result cuIpcGetEventHandle(IpcHandle *handle, Event event) {
    return export_thing({Key::event, event}, EndsWith::context, HETSCHED_REAL(cuIpcGetEventHandle),
                        handle, event);
}

Result cuIpcOpenEventHandle(Event *event, IpcHandle handle) {
    return import_thing(Key::event, EndsWith::context, HETSCHED_REAL(cuIpcOpenEventHandle), event,
                        handle);
}

Result cuEventDestroy(Event event) {
    return close_thing(Key::event, HETSCHED_REAL(cuEventDestroy), event);
}

Result cuEventDestroy_v2(Event event) {
    return close_thing(Key::event, HETSCHED_REAL(cuEventDestroy_v2), event);
}

Result cuMemExportToShareableHandle(void *shareable, PhysicalHandle handle, int type,
                                    unsigned long long flags) {
    return export_thing({Key::physical, handle}, EndsWith::process,
                        HETSCHED_REAL(cuMemExportToShareableHandle), shareable, handle, type,
                        flags);
}

Result cuMemImportFromShareableHandle(PhysicalHandle *handle, void *shareable, int type) {
    return import_thing(Key::physical, EndsWith::process,
                        HETSCHED_REAL(cuMemImportFromShareableHandle), handle, shareable, type);
}

Result cuMulticastCreate(PhysicalHandle *handle, const void *properties) {
    return import_thing(Key::physical, EndsWith::process, HETSCHED_REAL(cuMulticastCreate), handle,
                        properties);
}

Result cuMemPoolExportToShareableHandle(void *shareable, Pool pool, int type,
                                        unsigned long long flags) {
    return export_thing({Key::pool, pool}, EndsWith::process,
                        HETSCHED_REAL(cuMemPoolExportToShareableHandle), shareable, pool, type,
                        flags);
}

Result cuMemPoolImportFromShareableHandle(Pool *pool, void *shareable, int type,
                                          unsigned long long flags) {
    return import_thing(Key::pool, EndsWith::process,
                        HETSCHED_REAL(cuMemPoolImportFromShareableHandle), pool, shareable, type,
                        flags);
}

Result cuMemPoolImportPointer(Address *address, Pool pool, void *data) {
    return import_thing(Key::address, EndsWith::process, HETSCHED_REAL(cuMemPoolImportPointer),
                        address, pool, data);
}

Result cuImportExternalMemory(void **memory, const void *description) {
    return import_thing(Key::external_memory, EndsWith::context,
                        HETSCHED_REAL(cuImportExternalMemory), memory, description);
}

/// The buffer outlives the import, until cuMemFree.
Result cuExternalMemoryGetMappedBuffer(Address *address, void *memory, const void *description) {
    return import_thing(Key::address, EndsWith::context,
                        HETSCHED_REAL(cuExternalMemoryGetMappedBuffer), address, memory,
                        description);
}

Result cuExternalMemoryGetMappedMipmappedArray(void **array, void *memory,
                                               const void *description) {
    return import_thing(Key::mipmap, EndsWith::context,
                        HETSCHED_REAL(cuExternalMemoryGetMappedMipmappedArray), array, memory,
                        description);
}

Result cuDestroyExternalMemory(void *memory) {
    return close_thing(Key::external_memory, HETSCHED_REAL(cuDestroyExternalMemory), memory);
}

Result cuImportExternalSemaphore(void **semaphore, const void *description) {
    return import_thing(Key::external_semaphore, EndsWith::context,
                        HETSCHED_REAL(cuImportExternalSemaphore), semaphore, description);
}

Result cuDestroyExternalSemaphore(void *semaphore) {
    return close_thing(Key::external_semaphore, HETSCHED_REAL(cuDestroyExternalSemaphore),
                       semaphore);
}

Result cuGraphicsGLRegisterBuffer(void **resource, unsigned buffer, unsigned flags) {
    return register_graphics(HETSCHED_REAL(cuGraphicsGLRegisterBuffer), resource, buffer, flags);
}

Result cuGraphicsGLRegisterImage(void **resource, unsigned image, unsigned target, unsigned flags) {
    return register_graphics(HETSCHED_REAL(cuGraphicsGLRegisterImage), resource, image, target,
                             flags);
}

Result cuGraphicsEGLRegisterImage(void **resource, void *image, unsigned flags) {
    return register_graphics(HETSCHED_REAL(cuGraphicsEGLRegisterImage), resource, image, flags);
}

Result cuGraphicsVDPAURegisterVideoSurface(void **resource, unsigned surface, unsigned flags) {
    return register_graphics(HETSCHED_REAL(cuGraphicsVDPAURegisterVideoSurface), resource, surface,
                             flags);
}

Result cuGraphicsVDPAURegisterOutputSurface(void **resource, unsigned surface, unsigned flags) {
    return register_graphics(HETSCHED_REAL(cuGraphicsVDPAURegisterOutputSurface), resource, surface,
                             flags);
}

Result cuGraphicsUnregisterResource(void *resource) {
    return close_thing(Key::graphics, HETSCHED_REAL(cuGraphicsUnregisterResource), resource);
}

Result cuGLRegisterBufferObject(unsigned buffer) {
    return export_thing({Key::gl_buffer, buffer}, EndsWith::context,
                        HETSCHED_REAL(cuGLRegisterBufferObject), buffer);
}

Result cuGLUnregisterBufferObject(unsigned buffer) {
    return close_thing(Key::gl_buffer, HETSCHED_REAL(cuGLUnregisterBufferObject), buffer);
}

Result cuEGLStreamConsumerConnect(void **connection, void *stream) {
    return connect_egl(HETSCHED_REAL(cuEGLStreamConsumerConnect), connection, stream);
}

Result cuEGLStreamConsumerConnectWithFlags(void **connection, void *stream, unsigned flags) {
    return connect_egl(HETSCHED_REAL(cuEGLStreamConsumerConnectWithFlags), connection, stream,
                       flags);
}

Result cuEGLStreamProducerConnect(void **connection, void *stream, int width, int height) {
    return connect_egl(HETSCHED_REAL(cuEGLStreamProducerConnect), connection, stream, width,
                       height);
}

Result cuEGLStreamConsumerDisconnect(void **connection) {
    return disconnect_egl(HETSCHED_REAL(cuEGLStreamConsumerDisconnect), connection);
}

Result cuEGLStreamProducerDisconnect(void **connection) {
    return disconnect_egl(HETSCHED_REAL(cuEGLStreamProducerDisconnect), connection);
}

} // namespace hetsched::intercept::cuda
