"""Lets packages find the environment's compilers, however Python is started.

A .pth file calls `activate`. The installer calls `lay_out`, since NVIDIA's wheels are a whole CUDA toolkit but for the
names of their folders and libraries.
"""

from __future__ import annotations

import os
import sys

SITE = os.path.dirname(os.path.abspath(__file__))
HOME = os.path.join(SITE, "_stacklock_cuda")
# Where the driver may be, apart from the folders that the linker searches by itself.
DRIVER_FOLDERS = ["/usr/local/nvidia/lib64", "/usr/lib/wsl/lib", "/run/opengl-driver/lib"]


def add_folder(variable: str, folder: str, *, first: bool = False) -> None:
    folders = [known for known in os.environ.get(variable, "").split(os.pathsep) if known]
    if folder not in folders:
        os.environ[variable] = os.pathsep.join([folder, *folders] if first else [*folders, folder])


def activate() -> None:
    os.environ.setdefault("PATH", os.defpath)
    # This is where ninja is.
    add_folder("PATH", os.path.join(sys.prefix, "bin"))
    # A value that another environment has set for the process that started this one is not the user's.
    inherited = os.environ.pop("STACKLOCK_CUDA_HOME", None)
    if inherited and os.environ.get("CUDA_HOME") == inherited:
        del os.environ["CUDA_HOME"]
    if os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH") or not os.path.isdir(HOME):
        return
    os.environ["CUDA_HOME"] = os.environ["STACKLOCK_CUDA_HOME"] = HOME
    add_folder("PATH", os.path.join(HOME, "bin"), first=True)
    for folder in os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep) + DRIVER_FOLDERS:
        if folder and os.path.exists(os.path.join(folder, "libcuda.so.1")):
            add_folder("LIBRARY_PATH", folder)
            return


def link(target: str, place: str) -> None:
    if not os.path.lexists(place):
        os.symlink(os.path.relpath(target, os.path.dirname(place)), place)


def lay_out(wheels: str) -> None:
    """`wheels` is the folder in site-packages that NVIDIA's wheels share."""
    source, libraries = os.path.join(SITE, wheels), os.path.join(HOME, "lib64")
    os.makedirs(os.path.join(libraries, "stubs"))
    link(libraries, os.path.join(HOME, "lib"))
    for name in os.listdir(source):
        link(os.path.join(source, name), os.path.join(HOME, name))
    for name in sorted(os.listdir(os.path.join(source, "lib"))):
        library = os.path.join(source, "lib", name)
        link(library, os.path.join(libraries, name))
        if ".so." in name:
            link(library, os.path.join(libraries, name.partition(".so.")[0] + ".so"))
    # The driver is not there while an image is built, and containers get no libcuda.so. So this is a linker script.
    with open(os.path.join(libraries, "stubs", "libcuda.so"), "w", encoding="ascii") as script:
        script.write("INPUT(-l:libcuda.so.1)\n")
