hetsched-factor(1)

; SPDX-License-Identifier: MIT

# NAME

hetsched-factor - factor numbers by trial division, on any accelerator

# DESCRIPTION

It takes turns with other tasks, and migrates between units with its state.

@HELP@

# EXAMPLES

```
hetsched-factor 600851475143 --on opencl --state factor.state
```

# SEE ALSO

*hetsched-ctl*(1), *factor*(1)
