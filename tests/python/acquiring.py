# SPDX-License-Identifier: MIT
"""What the tests of acquire share: programs that hold a unit, or that are under test."""

import contextlib
import os
import subprocess
import sys
import textwrap

PATIENCE = 60
# Only a real deadlock outlasts this hold limit.
GPU0 = "gpu0 --kind cuda --identity pci:0000:01:00.0 --slice 1ms --hold-limit 1h"
GPU1 = "gpu1 --kind cuda --slice 1ms --hold-limit 1h"


class Program(subprocess.Popen):
    """A Python child that is killed at the end of its `with` block."""

    def __init__(self, source, prefix=()):
        preamble = "import os, sys, threading, time, hetsched\n"
        super().__init__(
            [*prefix, sys.executable, "-u", "-c", preamble + textwrap.dedent(source)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def expect(self, line):
        got = self.stdout.readline()
        assert got == line + "\n", got or self.stderr.read()

    def proceed(self):
        """Ends the child's input()."""
        self.stdin.write("\n")
        self.stdin.flush()

    def finish(self):
        """Returns the rest of its output, and its standard error. It must succeed."""
        out, err = self.communicate(timeout=PATIENCE)
        assert self.returncode == 0, err
        return out, err

    def __exit__(self, *exception):
        self.kill()
        return super().__exit__(*exception)


def rival(unit="gpu0"):
    """Queues for the unit, and then never yields it."""
    return Program(f"with hetsched.acquire({unit!r}): print('holding'); input()")


@contextlib.contextmanager
def hog(unit="gpu0"):
    """A rival that has the unit already."""
    with rival(unit) as program:
        program.expect("holding")
        yield program


def states(host, pid=None):
    """The states of a process's tasks; by default, of this one's."""
    return sorted(task["state"] for task in host.tasks(pid or os.getpid()))
