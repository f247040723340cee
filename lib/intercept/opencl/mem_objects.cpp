// SPDX-License-Identifier: MIT
// The calls that make buffers, images and pipes.
#include "intercept/opencl/allocate.hpp"
#include "intercept/opencl/extensions.hpp"

namespace hetsched::intercept::opencl {
namespace {

// Of extensions, which older headers lack.
constexpr cl_mem_flags force_host_memory_intel = 1 << 20;
constexpr cl_bitfield location_host_nv = 1 << 0;
constexpr cl_mem_properties device_handle_list = 0x2051;
constexpr cl_mem_properties first_external_handle = 0x2060;
constexpr cl_mem_properties last_external_handle = 0x2067;

constexpr const char *buffer_nv_name = "clCreateBufferNV";
constexpr const char *buffer_intel_name = "clCreateBufferWithPropertiesINTEL";
constexpr const char *image_intel_name = "clCreateImageWithPropertiesINTEL";

/// Whether the object is to use memory that another API has allocated.
bool is_imported(const cl_mem_properties *properties) {
    while (properties != nullptr && *properties != 0) {
        const cl_mem_properties name = *properties++;
        if (name >= first_external_handle && name <= last_external_handle) {
            return true;
        }
        while (name == device_handle_list && *properties != 0) {
            ++properties;
        }
        ++properties;
    }
    return false;
}

/// One for no bytes leaves the call to the driver.
Request request_for(cl_context context, const cl_mem_properties *properties, cl_mem_flags flags,
                    std::uint64_t bytes, const void *host) {
    Request request{{.context = context, .bytes = bytes}};
    if (is_imported(properties) || (flags & force_host_memory_intel) != 0) {
        request.info.bytes = 0;
    } else if ((flags & CL_MEM_USE_HOST_PTR) != 0) {
        request.info.backing = Backing::program;
        if (objects::find(host)) {
            request.info.bytes = 0; // it lies in a shared allocation
        }
    } else if ((flags & CL_MEM_ALLOC_HOST_PTR) != 0) {
        request.info.backing = Backing::pinned;
    }
    return request;
}

template <typename Call> cl_mem make(const Request &request, cl_int *status, const Call &call) {
    return static_cast<cl_mem>(allocate(request, status, std::cref(call), [](void *made) {
        next.clReleaseMemObject(static_cast<cl_mem>(made));
    }));
}

/// `call` takes the size and the place for the status.
template <typename Call>
cl_mem make_buffer(cl_context context, const cl_mem_properties *properties, cl_mem_flags flags,
                   std::size_t size, void *host, cl_int *status, Call call) {
    const Request request = request_for(context, properties, flags, size, host);
    cl_mem made = make(request, status,
                       [&](bool smallest, cl_int *out) { return call(smallest ? 1 : size, out); });
    if (made != nullptr && request.info.bytes == 0 && request.info.backing == Backing::program) {
        objects::add_view(made, host);
    }
    return made;
}

cl_mem create_buffer(cl_context context, cl_mem_flags flags, std::size_t size, void *host,
                     cl_int *status) {
    return make_buffer(context, nullptr, flags, size, host, status, [&](auto bytes, cl_int *out) {
        return next.clCreateBuffer(context, flags, bytes, host, out);
    });
}

cl_mem create_buffer_with(cl_context context, const cl_mem_properties *properties,
                          cl_mem_flags flags, std::size_t size, void *host, cl_int *status) {
    return make_buffer(
        context, properties, flags, size, host, status, [&](auto bytes, cl_int *out) {
            return next.clCreateBufferWithProperties(context, properties, flags, bytes, host, out);
        });
}

cl_mem create_buffer_intel(cl_context context, const cl_mem_properties *properties,
                           cl_mem_flags flags, std::size_t size, void *host, cl_int *status) {
    const auto create = driver_extension(create_buffer_intel, context, buffer_intel_name);
    return make_buffer(context, properties, flags, size, host, status,
                       [&](auto bytes, cl_int *out) {
                           return create(context, properties, flags, bytes, host, out);
                       });
}

cl_mem create_buffer_nv(cl_context context, cl_mem_flags flags, cl_bitfield location,
                        std::size_t size, void *host, cl_int *status) {
    const auto create = driver_extension(create_buffer_nv, context, buffer_nv_name);
    const auto call = [&](std::size_t bytes, cl_int *out) {
        return create(context, flags, location, bytes, host, out);
    };
    return (location & location_host_nv) != 0
               ? call(size, status)
               : make_buffer(context, nullptr, flags, size, host, status, call);
}

cl_mem create_sub_buffer(cl_mem parent, cl_mem_flags flags, cl_buffer_create_type type,
                         const void *region, cl_int *status) {
    cl_mem made = next.clCreateSubBuffer(parent, flags, type, region, status);
    if (made != nullptr) {
        objects::add_view(made, parent);
    }
    return made;
}

std::uint64_t channels_in(cl_channel_order order) {
    switch (order) {
    case CL_RG:
    case CL_RA:
        return 2;
    case CL_sRGB:
        return 3;
    case CL_RGBA:
    case CL_BGRA:
    case CL_ARGB:
    case CL_ABGR:
    case CL_sRGBA:
    case CL_sBGRA:
    case CL_sRGBx:
        return 4;
    default:
        return 1;
    }
}

std::uint64_t pixel_size(const cl_image_format &format) {
    switch (format.image_channel_data_type) {
    case CL_UNORM_SHORT_565:
    case CL_UNORM_SHORT_555:
        return 2;
    case CL_UNORM_INT_101010:
    case CL_UNORM_INT_101010_2:
    case CL_UNORM_INT24:
        return 4;
    case CL_SNORM_INT16:
    case CL_UNORM_INT16:
    case CL_SIGNED_INT16:
    case CL_UNSIGNED_INT16:
    case CL_HALF_FLOAT:
        return 2 * channels_in(format.image_channel_order);
    case CL_SIGNED_INT32:
    case CL_UNSIGNED_INT32:
    case CL_FLOAT:
        return 4 * channels_in(format.image_channel_order);
    default:
        return channels_in(format.image_channel_order);
    }
}

/// Without padding. Zero for what no driver accepts.
std::uint64_t image_size(const cl_image_format *format, const cl_image_desc *image) {
    if (format == nullptr || image == nullptr) {
        return 0;
    }
    const cl_mem_object_type type = image->image_type;
    const bool solid = type == CL_MEM_OBJECT_IMAGE3D;
    const bool flat = type == CL_MEM_OBJECT_IMAGE2D || type == CL_MEM_OBJECT_IMAGE2D_ARRAY;
    const bool array = type == CL_MEM_OBJECT_IMAGE1D_ARRAY || type == CL_MEM_OBJECT_IMAGE2D_ARRAY;
    std::uint64_t bytes = pixel_size(*format);
    for (const std::size_t factor :
         {image->image_width, solid || flat ? image->image_height : 1,
          solid ? image->image_depth : 1, array ? image->image_array_size : 1}) {
        if (__builtin_mul_overflow(bytes, factor, &bytes)) {
            return 0;
        }
    }
    return bytes;
}

/// `call` takes the place for the status. Whether an image is valid depends on its size, so there
/// is no smaller one to try.
template <typename Call>
cl_mem make_image(cl_context context, const cl_mem_properties *properties, cl_mem_flags flags,
                  const cl_image_format *format, const cl_image_desc *image, void *host,
                  cl_int *status, Call call) {
    if (image != nullptr && image->buffer != nullptr) {
        cl_mem made = call(status);
        if (made != nullptr) {
            objects::add_view(made, image->buffer);
        }
        return made;
    }
    Request request = request_for(context, properties, flags, image_size(format, image), host);
    request.estimated = true;
    return make(request, status, [&](bool /*smallest*/, cl_int *out) { return call(out); });
}

cl_mem create_image(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                    const cl_image_desc *image, void *host, cl_int *status) {
    return make_image(context, nullptr, flags, format, image, host, status, [&](cl_int *out) {
        return next.clCreateImage(context, flags, format, image, host, out);
    });
}

cl_mem create_image_with(cl_context context, const cl_mem_properties *properties,
                         cl_mem_flags flags, const cl_image_format *format,
                         const cl_image_desc *image, void *host, cl_int *status) {
    return make_image(context, properties, flags, format, image, host, status, [&](cl_int *out) {
        return next.clCreateImageWithProperties(context, properties, flags, format, image, host,
                                                out);
    });
}

cl_mem create_image_intel(cl_context context, const cl_mem_properties *properties,
                          cl_mem_flags flags, const cl_image_format *format,
                          const cl_image_desc *image, void *host, cl_int *status) {
    const auto create = driver_extension(create_image_intel, context, image_intel_name);
    return make_image(context, properties, flags, format, image, host, status, [&](cl_int *out) {
        return create(context, properties, flags, format, image, host, out);
    });
}

cl_image_desc describe_image(cl_mem_object_type type, std::size_t width, std::size_t height,
                             std::size_t depth) {
    cl_image_desc image{};
    image.image_type = type;
    image.image_width = width;
    image.image_height = height;
    image.image_depth = depth;
    return image;
}

cl_mem create_image_2d(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                       std::size_t width, std::size_t height, std::size_t pitch, void *host,
                       cl_int *status) {
    const cl_image_desc image = describe_image(CL_MEM_OBJECT_IMAGE2D, width, height, 1);
    return make_image(context, nullptr, flags, format, &image, host, status, [&](cl_int *out) {
        return next.clCreateImage2D(context, flags, format, width, height, pitch, host, out);
    });
}

cl_mem create_image_3d(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                       std::size_t width, std::size_t height, std::size_t depth,
                       std::size_t row_pitch, std::size_t slice_pitch, void *host, cl_int *status) {
    const cl_image_desc image = describe_image(CL_MEM_OBJECT_IMAGE3D, width, height, depth);
    return make_image(context, nullptr, flags, format, &image, host, status, [&](cl_int *out) {
        return next.clCreateImage3D(context, flags, format, width, height, depth, row_pitch,
                                    slice_pitch, host, out);
    });
}

cl_mem create_pipe(cl_context context, cl_mem_flags flags, cl_uint packet_size, cl_uint packets,
                   const cl_pipe_properties *properties, cl_int *status) {
    const Request request{.info = {context, std::uint64_t{packet_size} * packets},
                          .estimated = true};
    return make(request, status, [&](bool smallest, cl_int *out) {
        return next.clCreatePipe(context, flags, packet_size, smallest ? 1 : packets, properties,
                                 out);
    });
}

cl_int retain_mem_object(cl_mem object) {
    const cl_int status = next.clRetainMemObject(object);
    if (status == CL_SUCCESS) {
        objects::retained(object);
    }
    return status;
}

cl_int release_mem_object(cl_mem object) {
    objects::before_release(object);
    return next.clReleaseMemObject(object);
}

} // namespace

std::vector<StandIn> mem_object_extensions() {
    return {{buffer_nv_name, create_buffer_nv},
            {buffer_intel_name, create_buffer_intel},
            {image_intel_name, create_image_intel}};
}

void wrap_mem_objects(cl_icd_dispatch &table) {
    table.clCreateBuffer = create_buffer;
    table.clCreateBufferWithProperties = create_buffer_with;
    table.clCreateSubBuffer = create_sub_buffer;
    table.clCreateImage = create_image;
    table.clCreateImageWithProperties = create_image_with;
    table.clCreateImage2D = create_image_2d;
    table.clCreateImage3D = create_image_3d;
    table.clCreatePipe = create_pipe;
    table.clRetainMemObject = retain_mem_object;
    table.clReleaseMemObject = release_mem_object;
}

} // namespace hetsched::intercept::opencl
