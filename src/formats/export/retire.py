"""Clears away a replaced environment, and keeps whatever stacklock did not put there.

Usage: PREVIOUS ENVIRONMENT 'LOCKED_PACKAGE...'
"""

from __future__ import annotations

import csv
import itertools
import json
import os
import re
import shutil
import sys
from pathlib import Path

SKELETON = (
    r"pyvenv\.cfg|CACHEDIR\.TAG|\.gitignore|\.lock|lib64|\.stacklock.*|share/stacklock\.json|.*/__pycache__/.*"
    r"|bin/(python[\d.t]*|.thon|pydoc\.bat|(de)?[aA]ctivate.*)|lib/.*/site-packages/(_virtualenv\.|_stacklock_)\w+.*"
)
# An `activate` script that is this many seconds younger than its environment has been edited.
EDITED_AFTER = 5


def plain(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def package_of(folder: Path) -> str:
    return plain(folder.stem.rpartition("-")[0])


def installed_by_stacklock(previous: Path) -> set[str]:
    state, stamp = previous / ".stacklock", previous / "share/stacklock.json"
    names = {"pip", "setuptools", "wheel"}
    if state.is_file():
        names.update(package_of(Path(line)) for line in state.read_text().splitlines() if line.endswith(".dist-info"))
    if stamp.is_file():
        names.update(json.loads(stamp.read_text()).get("builds", {}))
    return names


def recorded_files(folder: Path) -> set[Path]:
    record = folder / "RECORD"
    rows = csv.reader(record.read_text(encoding="utf-8", errors="replace").splitlines() if record.is_file() else [])
    return {Path(os.path.normpath(folder.parent / row[0])) for row in rows if row}


def files_in(folder: Path) -> list[Path]:
    entries = (Path(parent, name) for parent, folders, files in os.walk(folder) for name in folders + files)
    return [entry for entry in entries if entry.is_symlink() or not entry.is_dir()]


def main(previous: Path, environment: Path, locked: set[str]) -> None:
    ours: set[Path] = set()
    strangers: set[Path] = set()
    names = locked | installed_by_stacklock(previous)
    for folder in previous.glob("lib/python*/site-packages/*.dist-info"):
        if package_of(folder) in names:
            ours.update(recorded_files(folder), files_in(folder))
        else:
            strangers.update(recorded_files(folder))
    settings = previous / "pyvenv.cfg"
    made = settings.stat().st_mtime if settings.is_file() else 0
    places = (environment / ".stacklock-set-aside" / str(number) for number in itertools.count(1))
    aside = next(place for place in places if not place.exists())

    # Nothing is deleted before all that stays has been moved, so this can be cut off and run again.
    for file in files_in(previous):
        relative = file.relative_to(previous)
        is_edited = relative.as_posix().startswith("bin/activate") and file.lstat().st_mtime > made + EDITED_AFTER
        if file in ours and file not in strangers:
            continue
        if re.fullmatch(SKELETON, relative.as_posix()) and not is_edited:
            continue
        is_free = not os.path.lexists(environment / relative)
        stays = is_free and file not in strangers and relative.parts[0] != "lib"
        place = (environment if stays else aside) / relative
        place.parent.mkdir(parents=True, exist_ok=True)
        file.rename(place)
    doomed = environment / ".stacklock-removing"
    shutil.rmtree(doomed, ignore_errors=True)
    previous.rename(doomed)
    shutil.rmtree(doomed)
    if aside.exists():
        print(f"note: what stacklock had not installed was set aside in {aside}", file=sys.stderr)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), set(sys.argv[3].split()))
