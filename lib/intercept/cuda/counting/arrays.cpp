// SPDX-License-Identifier: MIT
// Arrays and mipmapped arrays. Their elements are counted; NVML's figure covers the padding.
#include "intercept/cuda/counting/hooks.hpp"
#include "intercept/cuda/counting/room.hpp"

#include <algorithm>

namespace hetsched::intercept::cuda {
namespace {

/// Formats from `first` to `last`, by their values in CUarray_format.
struct Formats {
    int first, last;
    unsigned bits; ///< for each element
    bool per_channel = false;
};

constexpr Formats array_formats[] = {
    {0x01, 0x01, 8, true},  {0x08, 0x08, 8, true},                          // integers
    {0x02, 0x02, 16, true}, {0x09, 0x09, 16, true}, {0x10, 0x10, 16, true}, // and half
    {0x03, 0x03, 32, true}, {0x0a, 0x0a, 32, true}, {0x20, 0x20, 32, true}, // and float
    {0xc0, 0xc0, 8},        {0xc1, 0xc1, 16},       {0xc2, 0xc2, 32},       // UNORM_INT8
    {0xc3, 0xc3, 16},       {0xc4, 0xc4, 32},       {0xc5, 0xc5, 64},       // UNORM_INT16
    {0xc6, 0xc6, 8},        {0xc7, 0xc7, 16},       {0xc8, 0xc8, 32},       // SNORM_INT8
    {0xc9, 0xc9, 16},       {0xca, 0xca, 32},       {0xcb, 0xcb, 64},       // SNORM_INT16
    {0x91, 0x92, 4},        {0x97, 0x98, 4},                                // BC1, BC4
    {0x93, 0x96, 8},        {0x99, 0x9e, 8},                                // other BC
    {0xb0, 0xb0, 12},       {0x9f, 0x9f, 24},       {0xa1, 0xa1, 24},       // YUV 4:2:0
    {0xa2, 0xa2, 16},       {0xa3, 0xa4, 32},                               // 4:2:2 planar
    {0xa5, 0xa5, 16},       {0xa6, 0xa7, 32},                               // 4:2:2 packed
    {0xa8, 0xa9, 32},       {0xb1, 0xb1, 64},       {0x50, 0x50, 32}, // 4:4:4 packed, 101010_2
    {0xb2, 0xb2, 24},       {0xb3, 0xb3, 48},                         // 4:4:4 planar
    {0xb4, 0xb4, 24},       {0xb5, 0xb5, 48},                         // 4:4:4 semi-planar
};

/// An unknown format is taken to have a byte for each channel.
std::uint64_t element_bits(int format, std::uint64_t channels) {
    for (const Formats &formats : array_formats) {
        if (format >= formats.first && format <= formats.last) {
            return formats.bits * (formats.per_channel ? channels : 1);
        }
    }
    return 8 * channels;
}

template <typename Size>
std::uint64_t array_bytes(const Array3DShape<Size> &shape, unsigned levels) {
    constexpr unsigned layered_or_cubemap = 0x01 | 0x04;
    constexpr unsigned sparse_or_deferred = 0x40 | 0x80; // mapped later, from cuMemCreate
    if ((shape.flags & sparse_or_deferred) != 0 || shape.width == 0) {
        return 0;
    }
    const bool has_layers = (shape.flags & layered_or_cubemap) != 0;
    const std::uint64_t largest =
        std::max({shape.width, shape.height, has_layers ? 0 : shape.depth});
    std::uint64_t bytes = 0;
    for (unsigned level = 0; level < std::clamp(levels, 1U, 64U) && largest >> level != 0;
         ++level) {
        std::uint64_t bits = element_bits(shape.format, shape.channels);
        for (const std::uint64_t extent : {shape.width >> level, shape.height >> level,
                                           shape.depth >> (has_layers ? 0 : level)}) {
            bits = saturating_product(bits, std::max<std::uint64_t>(extent, 1));
        }
        bytes = std::min(bytes + bits / 8, std::uint64_t{1} << 62);
    }
    return bytes;
}

template <typename Size> std::uint64_t array_bytes(const ArrayShape<Size> &shape, unsigned levels) {
    return array_bytes(
        Array3DShape<Size>{shape.width, shape.height, 0, shape.format, shape.channels, 0}, levels);
}

template <typename Shape, typename... Levels>
Result create_array(Real &real, Key::Kind kind, void **array, const Shape *shape,
                    Levels... levels) {
    const std::uint64_t bytes = shape != nullptr ? array_bytes(*shape, (0U + ... + levels)) : 0;
    return allocate_here(
        bytes, [&] { return real(array, shape, levels...); },
        [&](Claim &claim, Place place) {
            claim.commit(bytes);
            holdings::insert({kind, *array}, std::make_shared<Holding>(place.card, bytes), place);
        });
}

} // namespace

Result cuArrayCreate(void **array, const ArrayShape<unsigned> *shape) {
    return create_array(HETSCHED_REAL(cuArrayCreate), Key::array, array, shape);
}

Result cuArrayCreate_v2(void **array, const ArrayShape<std::size_t> *shape) {
    return create_array(HETSCHED_REAL(cuArrayCreate_v2), Key::array, array, shape);
}

Result cuArray3DCreate(void **array, const Array3DShape<unsigned> *shape) {
    return create_array(HETSCHED_REAL(cuArray3DCreate), Key::array, array, shape);
}

Result cuArray3DCreate_v2(void **array, const Array3DShape<std::size_t> *shape) {
    return create_array(HETSCHED_REAL(cuArray3DCreate_v2), Key::array, array, shape);
}

Result cuMipmappedArrayCreate(void **array, const Array3DShape<std::size_t> *shape,
                              unsigned levels) {
    return create_array(HETSCHED_REAL(cuMipmappedArrayCreate), Key::mipmap, array, shape, levels);
}

Result cuArrayDestroy(void *array) {
    return holdings::destroy({Key::array, array}, HETSCHED_REAL(cuArrayDestroy), array);
}

Result cuMipmappedArrayDestroy(void *array) {
    return holdings::destroy({Key::mipmap, array}, HETSCHED_REAL(cuMipmappedArrayDestroy), array);
}

} // namespace hetsched::intercept::cuda
