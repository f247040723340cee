// SPDX-License-Identifier: MIT
// Checks a launch when it is recorded, against limits that hold on every kind of unit, so that a
// mistake shows at once and not only after a migration.
#include "portable/launch.hpp"

#include <algorithm>
#include <climits>
#include <cmath>
#include <cstring>

namespace hetsched::portable::detail {
namespace {

using std::to_string;

constexpr std::size_t default_group_items = 256;
constexpr std::size_t max_group_depth = 64; ///< CUDA's

[[noreturn]] void refuse(const std::string &message) {
    throw Error(Errc::usage, message);
}

std::string show(const std::array<std::size_t, 3> &sizes, unsigned dimensions) {
    std::string text = to_string(sizes[0]);
    for (unsigned d = 1; d < 3 && (d < dimensions || sizes[d] != 1); ++d) {
        text += 'x' + to_string(sizes[d]);
    }
    return text;
}

std::array<std::size_t, 3> choose_group(const Kernel &kernel, const Range &range) {
    const unsigned *needed = kernel.required_group;
    const std::array<std::size_t, 3> required{needed[0], needed[1], needed[2]};
    const bool given = range.group != std::array<std::size_t, 3>{};
    if (needed[0] != 0 && given && range.group != required) {
        refuse("it requires groups of " + show(required, 1) + "; leave in_groups() out");
    }
    if (needed[0] != 0 || given) {
        return given ? range.group : required;
    }
    std::array<std::size_t, 3> group{};
    std::size_t room = default_group_items;
    for (unsigned d = 0; d < 3; ++d) {
        group[d] = d == 2 ? std::min(room, max_group_depth) : room;
        while (range.items[d] % group[d] != 0) {
            --group[d];
        }
        room /= group[d];
    }
    return group;
}

void set_range(Operation &launch, const Range &range) {
    const auto group = choose_group(*launch.kernel, range);
    std::uint64_t items = 1;
    for (unsigned d = 0; d < 3; ++d) {
        if (range.items[d] > INT_MAX || __builtin_mul_overflow(items, range.items[d], &items)) {
            refuse("the range " + show(range.items, range.dimensions) +
                   " is too large; keep each dimension below 2^31, and their product below 2^63");
        }
        if (group[d] == 0 || range.items[d] % group[d] != 0) {
            refuse("groups of " + show(group, range.dimensions) + " do not divide the range " +
                   show(range.items, range.dimensions) +
                   "; round the range up, and test the id in the kernel");
        }
        launch.local[d] = std::min<std::size_t>(group[d], most_group_items + 1);
        launch.groups[d] = range.items[d] / group[d];
    }
    if (launch.group_items() > most_group_items || group[2] > max_group_depth) {
        refuse("groups of " + show(group, range.dimensions) +
               " are too large; use at most 1024 work-items, and a depth of 64");
    }
    launch.dimensions = range.dimensions;
}

template <typename T> std::vector<std::byte> bytes_of(T value, std::size_t bytes = sizeof(T)) {
    const auto *first = reinterpret_cast<const std::byte *>(&value);
    return {first, first + bytes};
}

bool is_integer(Type::Family family) {
    return family == Type::signed_integer || family == Type::unsigned_integer;
}

std::vector<std::byte> convert(long double value, Type::Family from, const Type &to) {
    if (to.family == Type::other || to.bytes != to.scalar_bytes) {
        refuse("it is no single number; pass a portable::Vector, or a struct");
    }
    if (to.family == Type::real) {
        return to.bytes == sizeof(float) ? bytes_of(static_cast<float>(value))
                                         : bytes_of(static_cast<double>(value));
    }
    if (from == Type::real) {
        refuse("it is an integer; round the floating-point number first");
    }
    const bool has_sign = to.family == Type::signed_integer;
    const long double limit = std::ldexp(1.0L, static_cast<int>(8 * to.bytes) - (has_sign ? 1 : 0));
    if (value >= limit || value < (has_sign ? -limit : 0)) {
        const std::string shown = to_string(value);
        refuse(shown.substr(0, shown.find('.')) + " does not fit; use a wider type in the kernel");
    }
    return has_sign ? bytes_of(static_cast<std::int64_t>(value), to.bytes)
                    : bytes_of(static_cast<std::uint64_t>(value), to.bytes);
}

void check_elements(const Type &given, const Type &wanted) {
    const bool numbers = given.family != Type::other && wanted.family != Type::other;
    if (numbers && (is_integer(given.family) != is_integer(wanted.family) ||
                    given.scalar_bytes != wanted.scalar_bytes)) {
        refuse("the elements given are " + to_string(8 * given.scalar_bytes) + "-bit " +
               (is_integer(given.family) ? "integers" : "floating point") +
               "; use the kernel's type");
    }
    if (given.family == Type::other && given.bytes != 1 && given.bytes % wanted.bytes != 0) {
        refuse("the elements given have " + to_string(given.bytes) + " bytes, and the kernel's " +
               to_string(wanted.bytes) + "; give both the same layout");
    }
}

Binding bind_round(const Sequence &sequence, const Type &type, std::size_t outer) {
    if (!is_integer(type.family)) {
        refuse("the round is an integer; make the parameter one");
    }
    const std::vector<std::size_t> &open = sequence.open_loops();
    if (outer != 0 && outer >= open.size()) {
        refuse("Round{" + to_string(outer) + "} needs " + to_string(outer + 1) +
               " levels of repeat(), and the launch is in " + to_string(open.size()) +
               "; count outwards from Round{0}");
    }
    const std::size_t loop = open.empty() ? 0 : open[open.size() - 1 - outer];
    const std::uint64_t rounds = open.empty() ? 1 : sequence.blocks().back().loops[loop].rounds;
    return {.value = convert(std::max<std::uint64_t>(rounds, 1) - 1, Type::unsigned_integer, type),
            .is_round = true,
            .loop = loop};
}

Binding bind_value(const Sequence &sequence, const Type &type, const Argument &given) {
    if (given.form == Argument::round) {
        return bind_round(sequence, type, static_cast<std::size_t>(given.value));
    }
    if (given.form == Argument::number) {
        return {.value = convert(given.value, given.element.family, type)};
    }
    if (given.bytes != type.bytes || given.form == Argument::local) {
        refuse("it is a value of " + to_string(type.bytes) + " bytes; pass one of that type");
    }
    if (given.form == Argument::array) {
        check_elements(given.element, type);
    }
    const auto *first = static_cast<const std::byte *>(given.data);
    return {.value = {first, first + given.bytes}};
}

std::size_t part_bytes(const Operation &launch, const Argument &given, const Type &type) {
    const std::uint64_t slabs = launch.groups[launch.dimensions - 1];
    const std::uint64_t elements = given.bytes / type.bytes;
    if (given.split_elements != 0) {
        return std::min(given.split_elements, given.bytes / given.element.bytes) *
               given.element.bytes;
    }
    if (elements != launch.group_count() &&
        elements % (launch.group_count() * launch.group_items()) != 0) {
        refuse("its " + to_string(elements) +
               " elements do not match the range; tell split() how many are in each part");
    }
    return given.bytes / slabs;
}

Binding bind_buffer(Sequence &sequence, const Operation &launch, const Parameter &parameter,
                    const Argument &given) {
    const Type &type = parameter.type;
    const bool writes = parameter.role == Parameter::output;
    if (given.form != Argument::array) {
        refuse("it is a buffer; pass a vector, an array or a span");
    }
    if (writes && (!given.writable || given.temporary)) {
        refuse("the kernel may write to it, but it is const or a temporary; if the kernel only "
               "reads it, declare it const there");
    }
    if (given.split && !writes) {
        refuse("only an output can be split; pass the buffer itself");
    }
    check_elements(given.element, type);
    if (given.bytes % type.bytes != 0) {
        refuse("its " + to_string(given.bytes) + " bytes are no whole number of the kernel's " +
               to_string(type.bytes) + "-byte elements; pad it");
    }
    if (given.bytes == 0 || launch.group_count() == 0) {
        return {};
    }
    const Bytes memory =
        given.temporary
            ? sequence.keep_copy(given.data, given.bytes)
            : Bytes(static_cast<std::byte *>(const_cast<void *>(given.data)), given.bytes);
    if (reinterpret_cast<std::uintptr_t>(memory.data()) % type.alignment != 0) {
        refuse("it is not aligned to " + to_string(type.alignment) +
               " bytes; use a whole std::vector, or elements of portable::Vector");
    }
    return {.buffer = sequence.buffer_for(memory),
            .writes = writes,
            .part_bytes = given.split ? part_bytes(launch, given, type) : 0};
}

Binding bind_argument(Sequence &sequence, const Operation &launch, const Parameter &parameter,
                      const Argument &given) {
    if (parameter.role == Parameter::value) {
        return bind_value(sequence, parameter.type, given);
    }
    if (parameter.role != Parameter::local) {
        return bind_buffer(sequence, launch, parameter, given);
    }
    if (given.form != Argument::local || given.bytes == 0 ||
        given.bytes % parameter.type.bytes != 0) {
        refuse("it is local memory; pass Local{bytes}, for a whole number of elements");
    }
    return {.local_bytes = given.bytes};
}

void check_across_arguments(const Operation &launch) {
    std::size_t local = 0;
    for (const Type &variable :
         std::span(launch.kernel->variables, launch.kernel->variable_count)) {
        local += variable.bytes;
    }
    for (const Binding &binding : launch.bindings) {
        local += (std::min<std::size_t>(binding.local_bytes, INT_MAX) + 15) / 16 * 16;
        if (binding.part_bytes != 0 &&
            std::ranges::count(launch.bindings, binding.buffer, &Binding::buffer) > 1) {
            refuse("a split buffer is passed twice; pass it once, and read only the group's part");
        }
    }
    if (local > most_local_bytes) {
        refuse("a group would have " + to_string(local) +
               " bytes of local memory; use at most 48 KiB");
    }
}

} // namespace

Operation launch_over(const Kernel &kernel, const Range &range) {
    if (kernel.program->layout != layout) {
        refuse("a kernel was made by another release of hetsched-clc; build the program again");
    }
    Operation launch;
    launch.kernel = &kernel;
    set_range(launch, range);
    return launch;
}

void add_launch(Sequence &sequence, const Kernel &kernel, const Range &range,
                std::span<const Argument> arguments) {
    const std::size_t buffers_before = sequence.buffers().size();
    const Parameter *parameter = nullptr;
    try {
        Operation launch = launch_over(kernel, range);
        if (arguments.size() != kernel.parameter_count) {
            refuse("it was given " + to_string(arguments.size()) + " arguments; pass " +
                   to_string(kernel.parameter_count));
        }
        for (std::size_t i = 0; i < arguments.size(); ++i) {
            parameter = &kernel.parameters[i];
            launch.bindings.push_back(bind_argument(sequence, launch, *parameter, arguments[i]));
        }
        parameter = nullptr;
        check_across_arguments(launch);
        if (launch.group_count() != 0) {
            sequence.add(std::move(launch));
        }
    } catch (const Error &error) {
        sequence.drop_buffers(buffers_before);
        refuse(std::string("kernel ") + kernel.name +
               (parameter != nullptr ? std::string(", `") + parameter->declaration + '`' : "") +
               ": " + error.what());
    }
}

} // namespace hetsched::portable::detail
