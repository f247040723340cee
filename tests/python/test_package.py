# SPDX-License-Identifier: MIT
"""The package as a whole: its version, its errors and its exported symbols."""

import pickle
import subprocess

import hetsched


def test_the_version_is_the_commands():
    printed = subprocess.check_output(["hetsched-ctl", "--version"], text=True)
    assert hetsched.__version__ in printed.split()


def test_an_error_crosses_between_processes():
    error = pickle.loads(pickle.dumps(hetsched.Error("no_unit", "there is none")))
    assert (type(error), error.code, str(error)) == (hetsched.Error, "no_unit", "there is none")


def test_the_extension_shares_one_symbol_with_a_gate():
    listed = subprocess.check_output(["nm", "-D", "--defined-only", hetsched._core.__file__])
    symbols = {name: kind for _, kind, name in map(bytes.split, listed.splitlines())}
    assert symbols.pop(b"hetsched_client_v1") == b"u"  # STB_GNU_UNIQUE
    assert all(name.startswith(b"Py") for name in symbols)


def test_a_private_host_has_the_given_units(serve):
    assert [unit["name"] for unit in serve("cpu0 --kind cpu").status()["units"]] == ["cpu0"]
