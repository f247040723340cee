# SPDX-License-Identifier: MIT
"""The sdist, the wheel that is built from it, and that wheel in an empty environment.

So that ccache has every object already, the wheel is built in the layout of the ordinary build and
with its headers. `make check-wheel` leaves all of that to pip.
"""

import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import hetsched
import pytest

CHECKOUT = Path(__file__).parents[2]
BUILD = Path(hetsched.__file__).parents[2]
# Taken before the fixtures hide the caches of pip and ccache.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def run(*command, cwd=None, **variables):
    result = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=ENVIRONMENT | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert result.returncode == 0, result.stdout
    return result.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    work = tmp_path_factory.mktemp("wheel")
    source = work / f"hetsched-{hetsched.__version__}"
    make_sdist = "import sys, scikit_build_core.build as b; b.build_sdist(sys.argv[1])"
    run(sys.executable, "-c", make_sdist, work, cwd=CHECKOUT)
    (sdist,) = work.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        assert not [name for name in archive.getnames() if re.search(r"/build/|\.(o|so)$", name)]
    run("tar", "-xf", sdist, "-C", work)

    (nanobind,) = BUILD.glob("obj/nanobind/lib/*/site-packages")
    copy = source / "build" / nanobind.relative_to(BUILD)
    for folder in nanobind.glob("nanobind*"):
        shutil.copytree(folder, copy / folder.name)

    same = r"^(?:CMAKE_(?:C_COMPILER|CXX_COMPILER|COMPILE_WARNING_AS_ERROR)|CUDA_HOME):\w+=\S+$"
    defines = re.findall(same, (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)
    defines.append(f"nanobind_DIR={copy}/nanobind/cmake")
    run(
        *(sys.executable, "-m", "pip", "wheel", "--no-build-isolation", "--no-index"),
        *("--wheel-dir", work, source),
        PYTHONPATH=str(copy),
        SKBUILD_BUILD_DIR="build",
        CMAKE_ARGS=" ".join(f"-D{define}" for define in defines),
        NVML_INCLUDE_DIR=str(BUILD / "obj/nvml"),
    )
    shutil.rmtree(source)
    (built,) = work.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def python(wheel, tmp_path_factory):
    """An interpreter that has the wheel and nothing else."""
    folder = tmp_path_factory.mktemp("environment")
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    run(sys.executable, "-m", "pip", "--python", folder, "install", "--no-index", wheel)
    return folder / "bin/python"


def test_the_wheel_has_the_version_and_the_notices(wheel):
    assert wheel.name.startswith(f"hetsched-{hetsched.__version__}-")
    with zipfile.ZipFile(wheel) as archive:
        paths = [Path(name) for name in archive.namelist()]
    assert {path.parts[0].partition("-")[0] for path in paths} == {"hetsched"}
    notices = {path.name for path in paths if "licenses" in path.parts}
    assert notices >= {"MIT", "NOTICE", "nanobind", "robin-map", "graphviz", "fmt"}


def test_it_loads_no_library_but_its_own_and_the_runtimes(python):
    (extension,) = python.parents[1].glob("lib/*/site-packages/hetsched/_core*.so")
    listing = run("ldd", extension)
    assert "not found" not in listing
    loaded = [Path(path) for path in re.findall(r"=> (\S+)", listing)]
    foreign = {
        path.name.partition(".")[0] for path in loaded if extension.parent not in path.parents
    }
    assert foreign <= {"libc", "libm", "libdl", "libpthread", "librt", "libgcc_s", "libstdc++"}
    assert "GLIBCXX" not in run("readelf", "--version-info", extension)
    # These could be taken for another package's libraries, or those for them.
    assert not list(extension.parent.glob("lib/lib*"))


PROGRAM = """
import importlib.util, os, hetsched
assert not importlib.util.find_spec("numpy")
with hetsched.acquire("gpu0", timeout=60) as grant:
    grant.checkpoint()
    assert hetsched.status()["units"][0]["tasks"][0]["pid"] == os.getpid()
for name in ("graph.dot", "flow.dax"):
    print(hetsched.plan(name, processors=2).makespan)
try:
    hetsched.plan({})
except hetsched.Error as error:
    print(error.code)
"""


def test_it_works_from_another_folder(python, serve, tmp_path):
    (tmp_path / "graph.dot").write_text("digraph { a [Weight=2]; b [Weight=3]; a -> b }")
    (tmp_path / "flow.dax").write_text('<adag><job id="a" runtime="7"/></adag>')
    host = serve("gpu0 --kind cuda")
    printed = run(python, "-I", "-c", PROGRAM, cwd=tmp_path, HETSCHED_HOST=host.address, PATH="")
    assert printed.split() == ["5.0", "7.0", "usage"]


TYPED = """
import hetsched
with hetsched.acquire("gpu0", timeout=5) as grant:
    grant.checkpoint()
reveal_type(grant)
reveal_type(hetsched.status()["units"][0]["slots"])
reveal_type(hetsched.plan("graph.dot").schedule[0].start)
"""


def test_mypy_sees_its_types(python, tmp_path):
    mypy = sys.executable, "-m", "mypy", "--strict", "--python-executable", python
    revealed = re.findall(r'type is "(?:.*\.)?(\w+)"', run(*mypy, "-c", TYPED, cwd=tmp_path))
    assert revealed == ["Grant", "int", "float"]
