hetsched-clc(1)

; SPDX-License-Identifier: MIT

# NAME

hetsched-clc - compile OpenCL C kernels for every kind of hetsched unit

# DESCRIPTION

It turns a file of kernels into C++ to compile and link with *libhetsched-portable*. CMake runs it
through *hetsched_add_kernels*(), and Make through the rules in the file that
*pkg-config --variable=makefile hetsched-portable* names.

@HELP@

# EXAMPLES

```
hetsched-clc -DTILE=16 kernels.cl
```

# SEE ALSO

*hetsched-ctl*(1), and _programming/portable.md_ in the manual
