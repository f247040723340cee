hetsched-md5(1)

; SPDX-License-Identifier: MIT

# NAME

hetsched-md5 - find the word that has an MD5 hash, on any accelerator

# DESCRIPTION

It takes turns with other tasks, and migrates between units with its state.

@HELP@

# EXAMPLES

```
hetsched-md5 5d41402abc4b2a76b9719d911017c592 --length 5
```

# SEE ALSO

*hetsched-ctl*(1), *md5sum*(1)
