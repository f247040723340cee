hetsched-heat(1)

; SPDX-License-Identifier: MIT

# NAME

hetsched-heat - solve the heat equation on any accelerator, and draw the plate

# DESCRIPTION

It takes turns with other tasks, and migrates between units with its state.

@HELP@

# EXAMPLES

```
hetsched-heat --size 512 --output plate.png
```

# SEE ALSO

*hetsched-ctl*(1)
