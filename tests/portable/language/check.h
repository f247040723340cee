// SPDX-License-Identifier: MIT
// A kernel counts its checks in out[0], and its failures in out[1]. out[2] is a line that failed.

void check(global int *out, bool passed, int line) {
    atomic_inc(out);
    if (!passed)
        atomic_inc(out + 1), atomic_xchg(out + 2, line);
}
#define CHECK(...) check(out, (__VA_ARGS__), __LINE__)
