"""Imports an installed stack. Usage: 'MODULE...' 'BUILT_PACKAGE...'"""

from __future__ import annotations

import sys


def modules_of(package: str) -> list[str]:
    """What a source package installs is known only once it is built: the modules named like it, or its only one."""
    import importlib.metadata

    paths = [file.parts for file in importlib.metadata.files(package) or [] if file.suffix in (".py", ".so")]
    top_level = [path[0] for path in paths if len(path) == 1 or len(path) == 2 and path[1].startswith("__init__.")]
    names = {entry.split(".")[0] for entry in top_level} - {"test", "tests", "setup", "docs", "examples"}
    modules = sorted(filter(str.isidentifier, names))
    name = package.replace("-", "_")
    return [module for module in modules if module.lower() in name or name in module.lower() or len(modules) == 1]


def main(known: str, built: str) -> None:
    modules = known.split() + [module for package in built.split() for module in modules_of(package)]
    for module in modules:
        __import__(module)
    if modules:
        print("Imported", *modules, file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
