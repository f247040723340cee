// SPDX-License-Identifier: MIT
// Comes before every source on OpenCL, and makes a piece look like the whole launch. Each function
// has a first parameter that holds the piece's first group (s0 to s2), whether to do nothing (s3),
// and the whole launch's groups (s4 to s6).
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif
#ifdef cl_khr_int64_extended_atomics
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#endif

// PoCL's NAN cannot initialise a constant.
#undef NAN
#define NAN (0.0f / 0.0f)

typedef const uint8 hs_item_type;

// Drivers are asked only about constant dimensions: with any other, PoCL may fail to link.
size_t hs_along(uint d, size_t x, size_t y, size_t z, size_t beyond) {
    return d == 0 ? x : d == 1 ? y : d == 2 ? z : beyond;
}
size_t hs_get_local_id(hs_item_type piece, uint d) {
    return hs_along(d, get_local_id(0), get_local_id(1), get_local_id(2), 0);
}
size_t hs_get_local_size(hs_item_type piece, uint d) {
    return hs_along(d, get_local_size(0), get_local_size(1), get_local_size(2), 1);
}
size_t hs_get_group_id(hs_item_type piece, uint d) {
    return hs_along(d, get_group_id(0) + piece.s0, get_group_id(1) + piece.s1,
                    get_group_id(2) + piece.s2, 0);
}
size_t hs_get_num_groups(hs_item_type piece, uint d) {
    return d == 0 ? piece.s4 : d == 1 ? piece.s5 : d == 2 ? piece.s6 : 1;
}
size_t hs_get_global_id(hs_item_type piece, uint d) {
    return hs_get_group_id(piece, d) * hs_get_local_size(piece, d) + hs_get_local_id(piece, d);
}
size_t hs_get_global_size(hs_item_type piece, uint d) {
    return hs_get_num_groups(piece, d) * hs_get_local_size(piece, d);
}
#define hs_get_work_dim(piece) get_work_dim()
