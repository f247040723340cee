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

size_t hs_get_group_id(hs_item_type piece, uint d) {
    return get_group_id(d) + (d == 0 ? piece.s0 : d == 1 ? piece.s1 : d == 2 ? piece.s2 : 0);
}
size_t hs_get_num_groups(hs_item_type piece, uint d) {
    return d == 0 ? piece.s4 : d == 1 ? piece.s5 : d == 2 ? piece.s6 : 1;
}
size_t hs_get_global_id(hs_item_type piece, uint d) {
    return hs_get_group_id(piece, d) * get_local_size(d) + get_local_id(d);
}
size_t hs_get_global_size(hs_item_type piece, uint d) {
    return hs_get_num_groups(piece, d) * get_local_size(d);
}
#define hs_get_local_id(piece, d) get_local_id(d)
#define hs_get_local_size(piece, d) get_local_size(d)
#define hs_get_work_dim(piece) get_work_dim()
