// SPDX-License-Identifier: MIT
// Enough of some rare calls to test their hooks: the first versions, with 32-bit sizes, and those
// that make managed variables, multicast objects and OpenGL resources. Not every toolkit's header
// declares them.
#include "cuda/double/allocators.hpp"

#include <algorithm>
#include <climits>

using namespace cuda_double;

DOUBLE_EXPORT CUresult first_alloc(unsigned *address, unsigned bytes) asm("cuMemAlloc");
DOUBLE_EXPORT CUresult first_free(unsigned address) asm("cuMemFree");
DOUBLE_EXPORT CUresult first_get_info(unsigned *free, unsigned *total) asm("cuMemGetInfo");
DOUBLE_EXPORT CUresult create_multicast(CUmemGenericAllocationHandle *handle,
                                        const void *properties) asm("cuMulticastCreate");

namespace {

/// A first version's address is a place in this list, counted from one.
std::vector<CUdeviceptr> short_addresses;

} // namespace

CUresult first_alloc(unsigned *address, unsigned bytes) {
    return api(__func__, [&](Call &call) {
        short_addresses.push_back(allocate(call.context(), bytes, Backing::card));
        *address = short_addresses.size();
    });
}

CUresult first_free(unsigned address) {
    return api(__func__, [&](Call &) { release(short_addresses.at(address - 1)); });
}

CUresult first_get_info(unsigned *free, unsigned *total) {
    std::size_t all_free = 0;
    std::size_t all = 0;
    const CUresult result = cuMemGetInfo(&all_free, &all);
    *free = std::min<std::size_t>(all_free, UINT_MAX);
    *total = std::min<std::size_t>(all, UINT_MAX);
    return result;
}

/// Every module has every variable. The one named "managed" is managed.
CUresult cuModuleGetGlobal(CUdeviceptr *dptr, std::size_t *, CUmodule, const char *name) {
    return api(__func__, [&](Call &call) {
        const bool managed = name == std::string_view("managed");
        *dptr = allocate(call.context(), 4, managed ? Backing::managed : Backing::borrowed);
    });
}

/// The handle is one of cuMemCreate's, so that cuMemRelease takes it.
CUresult create_multicast(CUmemGenericAllocationHandle *handle, const void *) {
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
    return cuMemCreate(handle, granule, &properties, 0);
}

DOUBLE_EXPORT CUresult cuGraphicsGLRegisterBuffer(CUgraphicsResource *resource, unsigned,
                                                  unsigned) {
    return api(__func__,
               [&](Call &) { *resource = reinterpret_cast<CUgraphicsResource>(&driver()); });
}

CUresult cuGraphicsUnregisterResource(CUgraphicsResource resource) {
    return api(__func__, [&](Call &) { require(resource != nullptr); });
}
