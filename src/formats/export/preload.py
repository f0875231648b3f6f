"""Loads NVIDIA's libraries just before the packages that need them and have no path to them.

A .pth file imports this module, so it works however Python is started.
"""

from __future__ import annotations

import os
import sys


class Preloader:
    """An import hook that finds no module, and only watches for the names it was given."""

    def __init__(self, libraries: dict[str, list[str]]) -> None:
        self.libraries = libraries

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        waiting = self.libraries.pop(name, [])
        # One library may need another, so go round until no more load.
        while waiting:
            failed = [library for library in waiting if not load(library)]
            waiting = failed if len(failed) < len(waiting) else []


def load(library: str) -> bool:
    import ctypes

    # A base image's packages lie further along the path.
    places = (os.path.join(folder, library) for folder in [os.path.dirname(__file__), *sys.path])
    try:
        ctypes.CDLL(next(filter(os.path.exists, places), library))
    except OSError:
        return False
    return True


def install(libraries: dict[str, list[str]]) -> None:
    sys.meta_path.insert(0, Preloader(libraries))
