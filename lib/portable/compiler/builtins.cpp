// SPDX-License-Identifier: MIT
#include "builtins.hpp"

#include <algorithm>

namespace hetsched::clc {
namespace {

/// Those that maths.hpp, vectors.hpp and each target's prelude define under OpenCL's names.
constexpr std::string_view same_named =
    "sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh sincos sinpi cospi tanpi "
    "asinpi acospi atanpi atan2pi exp exp2 exp10 expm1 log log2 log10 log1p pow powr pown rootn "
    "sqrt rsqrt cbrt hypot erf erfc tgamma lgamma lgamma_r ldexp frexp ilogb logb nan nextafter "
    "fabs ceil floor rint round trunc fract modf fmod remainder remquo fdim fmin fmax minmag "
    "maxmag copysign fma mad mix step smoothstep sign degrees radians native_* half_* "
    "isnan isinf isfinite isnormal signbit isequal isnotequal isgreater isgreaterequal isless "
    "islessequal islessgreater isordered isunordered select bitselect any all "
    "abs abs_diff add_sat sub_sat mad_sat hadd rhadd clz popcount rotate mul_hi mad_hi mul24 mad24 "
    "upsample min max clamp dot cross length distance normalize fast_length fast_distance "
    "fast_normalize shuffle shuffle2 vload2 vload3 vload4 vload8 vload16 vstore2 vstore3 vstore4 "
    "vstore8 vstore16 async_work_group_copy async_work_group_strided_copy prefetch "
    "get_global_offset";

struct Unsupported {
    std::string_view words;
    std::string_view remedy;
};

constexpr Unsupported unsupported[] = {
    {"image1d_t image1d_array_t image1d_buffer_t image2d_t image2d_array_t image3d_t sampler_t",
     "use a buffer in place of an image"},
    {"half2 half3 half4 half8 half16", "use float vectors, with vload_halfN and vstore_halfN"},
    {"atomic_fetch_* atomic_load* atomic_store* atomic_int atomic_uint",
     "use atomic_add and its kin"},
    {"work_group_barrier work_group_reduce_* work_group_scan_* work_group_broadcast "
     "sub_group_barrier sub_group_reduce_* sub_group_broadcast get_sub_group_* enqueue_kernel",
     "use local memory and barrier, as in OpenCL C 1.2"},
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
    if (among(type, "float* double*") && saturate) {
        return std::nullopt;
    }
    if (among(type, "float* double*") && among(rest, "_rtz _rtp _rtn")) {
        return "hs_convert_directed<" + type + ", '" + rest.back() + "'>";
    }
    return "hs_convert<" + (type == "char" ? "hs_char" : type) +
           (saturate ? ", true, '" : ", false, '") + (rest.empty() ? 'z' : rest.back()) + "'>";
}

/// The families vload_half, vloada_half, vstore_half and vstorea_half.
std::optional<std::string> cpp_half_access(std::string_view name) {
    const bool stores = take_prefix(name, "vstore");
    if (!stores && !take_prefix(name, "vload")) {
        return std::nullopt;
    }
    const bool is_aligned = take_prefix(name, "a");
    if (!take_prefix(name, "_half")) {
        return std::nullopt;
    }
    const std::string digits(name.substr(0, name.find('_')));
    const std::string lanes = digits.empty() ? "1" : digits;
    const std::string shape = lanes + ", " + (is_aligned && lanes == "3" ? "4" : lanes);
    return stores ? "hs_vstore_half<" + shape + ", '" + (name == digits ? 'e' : name.back()) + "'>"
                  : "hs_vload_half<" + shape + '>';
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

bool is_group_copy(std::string_view name) {
    return among(name, "async_work_group_copy async_work_group_strided_copy");
}

bool has_effects(std::string_view name) {
    return is_group_copy(name) ||
           among(name, "barrier mem_fence read_mem_fence write_mem_fence wait_group_events printf "
                       "atomic_* atom_* vstore* fract frexp lgamma_r modf remquo sincos");
}

std::optional<std::string_view> atomic_operation(std::string_view name) {
    if ((take_prefix(name, "atomic_") || take_prefix(name, "atom_")) &&
        among(name, "add sub inc dec xchg cmpxchg min max and or xor")) {
        return name;
    }
    return std::nullopt;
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
    if (const auto operation = atomic_operation(name)) {
        return "atomic_" + std::string(*operation);
    }
    return cpp_half_access(name);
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
