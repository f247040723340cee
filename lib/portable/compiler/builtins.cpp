// SPDX-License-Identifier: MIT
#include "builtins.hpp"

#include <algorithm>

namespace hetsched::clc {
namespace {

/// Those that maths.hpp, vectors.hpp and each target's prelude define under OpenCL's names.
constexpr std::string_view same_named =
    "sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh exp exp2 exp10 expm1 log "
    "log2 log10 log1p pow powr pown ldexp sqrt rsqrt cbrt hypot erf erfc tgamma fabs ceil floor "
    "rint round trunc fmod fdim fmin fmax copysign fma mad mix step smoothstep sign degrees "
    "radians isnan isinf isfinite signbit native_* half_* abs abs_diff add_sat sub_sat hadd rhadd "
    "clz popcount rotate mul_hi mad_hi mul24 mad24 min max clamp select bitselect any all dot "
    "cross length distance normalize fast_length fast_distance fast_normalize vload2 vload3 vload4 "
    "vload8 vload16 vstore2 vstore3 vstore4 vstore8 vstore16 get_global_offset";

struct Unsupported {
    std::string_view words;
    std::string_view remedy;
};

constexpr Unsupported unsupported[] = {
    {"image1d_t image1d_array_t image1d_buffer_t image2d_t image2d_array_t image3d_t sampler_t",
     "use a buffer in place of an image"},
    {"half half2 half3 half4 half8 half16 vload_half* vstore_half* vloada_half* vstorea_half*",
     "use float"},
    {"printf", "write to a buffer"},
    {"async_work_group_* wait_group_events event_t", "copy in a loop, then call barrier"},
    {"atomic_fetch_* atomic_load* atomic_store* atomic_int atomic_uint",
     "use atomic_add and its kin"},
    {"work_group_barrier work_group_reduce_* work_group_scan_* work_group_broadcast "
     "sub_group_barrier sub_group_reduce_* sub_group_broadcast get_sub_group_* enqueue_kernel",
     "use local memory and barrier, as in OpenCL C 1.2"},
    {"goto", "use break, continue or return"},
    {"asm __asm __asm__ ... _Complex _Generic _Atomic", "use plain OpenCL C 1.2"},
    {"hs_* HS_*", "names that begin hs_ or HS_ are reserved"},
};

bool take_prefix(std::string_view &text, std::string_view prefix) {
    const bool found = text.starts_with(prefix);
    text.remove_prefix(found ? prefix.size() : 0);
    return found;
}

/// `rest` is what follows "convert_".
std::optional<std::string> cpp_conversion(std::string_view rest) {
    const std::string type(rest.substr(0, rest.find('_')));
    rest.remove_prefix(type.size());
    const bool saturate = take_prefix(rest, "_sat");
    if (among(type, "float* double*") && (saturate || among(rest, "_rtz _rtp _rtn"))) {
        return std::nullopt;
    }
    return "hs_convert<" + (type == "char" ? "hs_char" : type) +
           (saturate ? ", true, '" : ", false, '") + (rest.empty() ? 'z' : rest.back()) + "'>";
}

} // namespace

bool among(std::string_view word, std::string_view list) {
    for (std::size_t start = 0; start < list.size();) {
        const std::size_t stop = std::min(list.find(' ', start), list.size());
        const std::string_view entry = list.substr(start, stop - start);
        if (entry.size() > 1 && entry.ends_with('*')
                ? word.starts_with(entry.substr(0, entry.size() - 1))
                : word == entry) {
            return true;
        }
        start = stop + 1;
    }
    return false;
}

const std::vector<std::string> &number_types() {
    static const std::vector<std::string> types = [] {
        std::vector<std::string> all;
        for (const std::string scalar : {"char", "uchar", "short", "ushort", "int", "uint", "long",
                                         "ulong", "float", "double"}) {
            for (const char *lanes : {"", "2", "3", "4", "8", "16"}) {
                all.push_back(scalar + lanes);
            }
        }
        return all;
    }();
    return types;
}

bool is_query(std::string_view name) {
    return among(name, "get_global_id get_local_id get_group_id get_local_size get_num_groups "
                       "get_global_size get_work_dim");
}

bool has_effects(std::string_view name) {
    return among(name, "barrier mem_fence read_mem_fence write_mem_fence atomic_* atom_* vstore*");
}

std::optional<std::string> cpp_builtin(std::string_view name) {
    if (among(name, same_named)) {
        return std::string(name);
    }
    if (is_query(name) || name == "barrier") {
        return "hs_" + std::string(name);
    }
    if (among(name, "mem_fence read_mem_fence write_mem_fence")) {
        return "mem_fence";
    }
    if (take_prefix(name, "as_")) {
        const std::string_view type = name == "char"                      ? "hs_char"
                                      : among(name, "size_t uintptr_t")   ? "ulong"
                                      : among(name, "ptrdiff_t intptr_t") ? "long"
                                                                          : name;
        return "hs_as<" + std::string(type) + '>';
    }
    if (take_prefix(name, "convert_")) {
        return cpp_conversion(name);
    }
    if ((take_prefix(name, "atomic_") || take_prefix(name, "atom_")) &&
        among(name, "add sub inc dec xchg cmpxchg min max and or xor")) {
        return "atomic_" + std::string(name);
    }
    return std::nullopt;
}

std::optional<std::string_view> remedy_for(std::string_view word) {
    for (const auto &[words, remedy] : unsupported) {
        if (among(word, words)) {
            return remedy;
        }
    }
    return std::nullopt;
}

} // namespace hetsched::clc
