"""Calls one hook of a source archive's build back end (PEP 517), and writes its answer to a file.

Usage: prepare.py requires|metadata ARCHIVE|FOLDER SUBDIRECTORY ANSWER BACKEND [BACKEND_PATH...]
"""

from __future__ import annotations

import importlib
import os
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path


def main(question: str, archive: str, subdirectory: str, answer: str, backend_name: str, *backend_path: str) -> None:
    unpacked, output = (Path(tempfile.mkdtemp(dir=Path(answer).parent)) for _ in range(2))
    if os.path.isdir(archive):
        os.chdir(archive)
    else:
        shutil.unpack_archive(archive, unpacked)
        os.chdir(next(entry for entry in unpacked.iterdir() if entry.is_dir()) / subdirectory)
    sys.path[:0] = [os.path.abspath(folder) for folder in backend_path]
    module, _, attributes = backend_name.partition(":")
    backend = importlib.import_module(module)
    for attribute in filter(None, attributes.split(".")):
        backend = getattr(backend, attribute)

    if question == "requires":
        Path(answer).write_bytes("\n".join(getattr(backend, "get_requires_for_build_wheel", list)()).encode())
    elif hasattr(backend, "prepare_metadata_for_build_wheel"):
        shutil.copy(output / backend.prepare_metadata_for_build_wheel(str(output)) / "METADATA", answer)
    else:
        with zipfile.ZipFile(output / backend.build_wheel(str(output))) as wheel:
            name = min((name for name in wheel.namelist() if name.endswith(".dist-info/METADATA")), key=len)
            Path(answer).write_bytes(wheel.read(name))


if __name__ == "__main__":
    main(*sys.argv[1:])
