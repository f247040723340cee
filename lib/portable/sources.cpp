// SPDX-License-Identifier: MIT
// The sources that drivers compile: a prelude, and the program's own text.
#include "portable/device.hpp"

// CMakeLists.txt names these files as dependencies.
__asm__(R"(
    .pushsection .rodata
hetsched_opencl_prelude:
    .incbin "lib/portable/prelude/opencl.cl"
    .byte 0
hetsched_cuda_prelude:
    .incbin "lib/portable/prelude/cuda.cu"
    .incbin "include/hetsched/portable/vectors.hpp"
    .incbin "include/hetsched/portable/builtins/overloads.hpp"
    .incbin "include/hetsched/portable/builtins/reals.hpp"
    .incbin "include/hetsched/portable/builtins/relations.hpp"
    .incbin "include/hetsched/portable/builtins/parts.hpp"
    .incbin "include/hetsched/portable/builtins/angles.hpp"
    .incbin "include/hetsched/portable/builtins/integers.hpp"
    .incbin "include/hetsched/portable/builtins/geometry.hpp"
    .incbin "include/hetsched/portable/builtins/conversions.hpp"
    .incbin "include/hetsched/portable/builtins/copies.hpp"
    .incbin "include/hetsched/portable/builtins/atomics.hpp"
    .byte 0
    .popsection
)");

extern "C" [[gnu::visibility("hidden")]] const char hetsched_opencl_prelude[];
extern "C" [[gnu::visibility("hidden")]] const char hetsched_cuda_prelude[];

namespace hetsched::portable::detail {

opencl::Source opencl_source(const Program &program) {
    return {std::string(hetsched_opencl_prelude) + program.opencl, "-w"};
}

cuda::Source cuda_source(const Program &program) {
    return {std::string(hetsched_cuda_prelude) + program.cuda,
            program.contracts ? "--std=c++17" : "--std=c++17 --fmad=false"};
}

} // namespace hetsched::portable::detail
