// SPDX-License-Identifier: MIT
#include "runtime/opencl/cache.hpp"

#include "devices/signal_guard.hpp"
#include "runtime/handle_cache.hpp"
#include "runtime/opencl/status.hpp"

#include <tuple>

namespace hetsched::detail {
namespace {

// The entries are never destroyed: at exit a driver may have shut down already.

struct ContextEntry {
    std::mutex mutex;
    std::weak_ptr<_cl_context> live;
    SharedContext kept;
};

struct ProgramEntry {
    std::mutex mutex;
    bool compiled = false;
    std::string binary; ///< from which a released program comes back
    std::weak_ptr<BuiltProgram> live;
    std::shared_ptr<BuiltProgram> kept;
};

ProgramEntry &program_entry(cl_device_id device, const opencl::Source &source) {
    using Key = std::tuple<cl_device_id, std::string, std::string>;
    static auto *const programs = new HandleCache<Key, ProgramEntry *>;
    return *programs->get({device, source.options, source.text}, [] { return new ProgramEntry; });
}

SharedContext make_context(cl_device_id device) {
    const DriverSignalGuard guard;
    const OpenCl &cl = *opencl_loader();
    cl_platform_id platform = nullptr;
    device_info(device, CL_DEVICE_PLATFORM, platform);
    const std::array<cl_context_properties, 3> properties{
        CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(platform), 0};
    cl_int status = CL_SUCCESS;
    cl_context context =
        cl.clCreateContext(properties.data(), 1, &device, nullptr, nullptr, &status);
    if (status != CL_SUCCESS) {
        throw Error(Errc::device, "OpenCL cannot open " +
                                      query_text(cl.clGetDeviceInfo, device, CL_DEVICE_NAME) +
                                      ": " + explain_opencl(status));
    }
    return {context, [release = cl.clReleaseContext](cl_context unused) {
                if (release != nullptr) {
                    release(unused);
                }
            }};
}

SharedContext context_of(cl_device_id device, bool keep) {
    static auto *const contexts = new HandleCache<cl_device_id, ContextEntry *>;
    ContextEntry &entry = *contexts->get(device, [] { return new ContextEntry; });
    const std::lock_guard lock(entry.mutex);
    SharedContext context = entry.live.lock();
    if (!context) {
        entry.live = context = make_context(device);
    }
    if (keep) {
        entry.kept = context;
    }
    return context;
}

/// Asked for a binary, PoCL compiles every kernel again. That is slower than to build the source
/// from its cache.
bool is_worth_a_binary(cl_device_id device) {
    cl_device_type type = 0;
    device_info(device, CL_DEVICE_TYPE, type);
    return (type & CL_DEVICE_TYPE_CPU) == 0;
}

/// Call with the entry locked.
std::shared_ptr<BuiltProgram> program_of(ProgramEntry &entry, cl_device_id device,
                                         const opencl::Source &source,
                                         const std::function<void(BuiltProgram &)> &warm_up) {
    if (auto built = entry.live.lock()) {
        return built;
    }
    const SharedContext context = context_of(device, false);
    ProgramHandle program(nullptr, nullptr);
    if (!entry.binary.empty()) {
        program = build_binary(context.get(), device, entry.binary, source.options);
    }
    if (!program) {
        program = build_source(context.get(), device, source);
    }
    std::shared_ptr<BuiltProgram> built(new BuiltProgram{context, std::move(program)});
    if (!entry.compiled) {
        warm_up(*built);
        entry.binary = is_worth_a_binary(device) ? binary_of(built->program.get()) : "";
        entry.compiled = true;
    }
    entry.live = built;
    return built;
}

} // namespace

std::shared_ptr<BuiltProgram> precompile(cl_device_id device, const opencl::Source &source,
                                         const std::function<void(BuiltProgram &)> &warm_up) {
    ProgramEntry &entry = program_entry(device, source);
    const std::lock_guard lock(entry.mutex);
    return entry.compiled ? entry.live.lock() : program_of(entry, device, source, warm_up);
}

cl_context shared_context(cl_device_id device) {
    return context_of(device, true).get();
}

cl_program shared_program(cl_device_id device, const opencl::Source &source,
                          const std::function<void(cl_program)> &warm_up) {
    ProgramEntry &entry = program_entry(device, source);
    const std::lock_guard lock(entry.mutex);
    entry.kept = program_of(entry, device, source,
                            [&](BuiltProgram &fresh) { warm_up(fresh.program.get()); });
    entry.binary = std::string();
    return entry.kept->program.get();
}

} // namespace hetsched::detail
