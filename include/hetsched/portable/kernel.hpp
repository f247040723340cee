// SPDX-License-Identifier: MIT
// What hetsched-clc's output tells the library about a kernel. Programs do not use it directly,
// but it is compiled into them: a change needs a new `layout`.
#pragma once

namespace hetsched::portable {

using Size = decltype(sizeof 0);

inline constexpr unsigned layout = 1;

/// Limits on one work-group that every kind of unit can meet.
inline constexpr unsigned most_group_items = 1024;
inline constexpr unsigned most_local_bytes = 48 * 1024;

/// A scalar, a vector of scalars, or anything else.
struct Type {
    enum Family : unsigned char { other, signed_integer, unsigned_integer, real } family;
    unsigned scalar_bytes;
    unsigned bytes;
    unsigned alignment;
};

struct Parameter {
    enum Role : unsigned char { value, input, output, local } role;
    Type type; ///< of the value, or of what is pointed to
    const char *declaration;
};

/// A block of work-groups within a launch.
struct Box {
    unsigned first[3];
    unsigned count[3];
};

/// A launch, as one CPU worker sees it.
struct Call {
    unsigned dimensions;
    unsigned groups[3];
    unsigned local[3];
    /// A pointer for each parameter, then for each `local` variable. Values are pointed to.
    void *const *slots;
    void *frames; ///< Kernel::frame_bytes of memory
};

/// Where work-items have stopped: 0 is the kernel's end, and n is Program::barriers[n - 1].
struct Stop {
    int lowest = 0;
    int highest = 0;
    unsigned group[3] = {};
};

/// A work-item's user-level thread. The threads of a group and their worker form a circular list.
struct Thread {
    struct Transfer {
        void *context;
        void *from; ///< a Thread
    };

    void *context;
    Thread *next;
    Transfer (*jump)(void *context, void *from);
    int site;
    int id[3];
    const Call *call;
    const unsigned *group;

    /// Switches to the next thread. Returns when every other thread in the list has run once.
    void pass() { arrive(jump(next->context, this)); }

    /// Saves the context of the thread that switched to this one, and returns that thread.
    static Thread &arrive(Transfer transfer) {
        auto &previous = *static_cast<Thread *>(transfer.from);
        previous.context = transfer.context;
        return previous;
    }
};

/// One source file.
struct Program {
    unsigned layout;
    const char *file;
    const char *source; ///< plain OpenCL C: the file after preprocessing
    const char *opencl; ///< this and `cuda` follow the library's preludes
    const char *cuda;
    bool contracts;              ///< whether multiplies may be fused with adds
    const char *const *barriers; ///< each one's "file:line:column"
};

/// A kernel's code for one level of the CPU's instruction set.
struct Code {
    /// Runs work-items in loops, and ends early if they stop at different barriers. Null if the
    /// kernel's barriers cannot be compiled to loops.
    Stop (*loops)(const Call &call, const Box &box);
    /// Runs the same work-item of one group after another, and never returns. Null if the kernel
    /// has no barrier.
    void (*thread)(Thread::Transfer start);
};

/// The generated header declares one of these for each kernel.
struct Kernel {
    const Program *program;
    const char *name;
    const Parameter *parameters;
    unsigned parameter_count;
    const Type *variables; ///< the `local` ones
    unsigned variable_count;
    unsigned required_group[3]; ///< zeros, unless it has reqd_work_group_size
    Size frame_bytes;           ///< private variables that live across barriers, for a whole group
    Code baseline;
    Code wide; ///< on x86-64, for AVX2 with FMA and BMI2
};

} // namespace hetsched::portable
