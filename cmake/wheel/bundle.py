# SPDX-License-Identifier: MIT
"""Copies shared libraries into FOLDER under names of our own, and prints them as a CMake list.

Usage: bundle.py READELF FOLDER LIBRARY...

A process loads one library for each soname, and Graphviz has changed its structures without
changing that name. So another package's copy, such as pygraphviz's, must not be taken for ours.
The new names are as long as the old ones, so that they fit into the files' string tables.
"""

import re
import subprocess
import sys
from pathlib import Path


def soname(readelf: str, library: str) -> bytes:
    listing = subprocess.check_output([readelf, "--dynamic", library])
    found = re.search(rb"SONAME.*\[(lib.*)\]", listing)
    if found is None:
        sys.exit(f"{library} has no soname, so it cannot go into the wheel")
    return found[1]


def main(readelf: str, folder: str, *libraries: str) -> None:
    old_names = [soname(readelf, library) for library in libraries]
    new_names = [b"hs_" + name.removeprefix(b"lib") for name in old_names]
    copies = [Path(folder, name.decode()) for name in new_names]
    Path(folder).mkdir(parents=True, exist_ok=True)
    for library, copy in zip(libraries, copies, strict=True):
        content = Path(library).read_bytes()
        for old, new in zip(old_names, new_names, strict=True):
            content = content.replace(old + b"\0", new + b"\0")
        copy.write_bytes(content)
    print(*copies, sep=";")


if __name__ == "__main__":
    main(*sys.argv[1:])
