hetsched-clc(1)

; SPDX-License-Identifier: MIT

# NAME

hetsched-clc - compile OpenCL C kernels for every kind of hetsched unit

# DESCRIPTION

It turns a file of kernels into C++ to compile and link with *libhetsched-portable*. CMake runs it
through *hetsched_add_kernels*(), and Make through the rules in the file that
*pkg-config --variable=makefile hetsched-portable* names.

@HELP@

# FORMS ON THE CPU

With *-v*, a line on standard output names each kernel's form:

One loop over work-items
	The kernel has no barrier.

Loops over work-items
	The kernel is cut at its barriers. Functions that lead to a barrier are inlined first.

User-level threads
	Inlining would add over 64 barriers or 100000 operations, or nest over 64 calls. This form
	is several times slower, so without *-v* it gets a warning. Either names the call. To avoid
	it, call such a function in a loop rather than many times over.

# MACROS

It defines OpenCL C 1.2's macros, *cl_khr_fp64*, *cl_khr_byte_addressable_store*, and those of the
six extensions for atomics. For kernels that were written for PoCL, it also defines that driver's
macros for attributes, such as *\_CL\_OVERLOADABLE*.

# EXAMPLES

```
hetsched-clc -DTILE=16 kernels.cl
hetsched-clc -v kernels.cl
```

# SEE ALSO

*hetsched-ctl*(1), and _programming/portable.md_ in the manual
