#!/bin/sh
# Installs a stack that stacklock locked. Written by `stacklock export`; do not edit.
#
#   sh install.sh [--skip-host-checks] [--wheelhouse DIR] [ENV_DIR]
#
#   ENV_DIR             the virtual environment to make or replace (default: .venv)
#   --skip-host-checks  skip the checks of this machine, and the import test
#   --wheelhouse DIR    install from `stacklock download DIR`, with no network
#
# PYTHON names the interpreter. INSTALLER is uv or pip (default: uv if it is installed).
set -eu

LOCK_ID=c53d8b68c37a1c53ab2988381887c35872661d05bfc672f8f704976612c5365e-group.dev-no-project-old
CPU=x86_64
PYTHON_SERIES=3.11
GLIBC=2.5
LIBSTDCXX=''
LIBGCC=''
ROCM=''
DRIVER=''
MODULES='side dep'
SOURCES=''
BASE=''
INDEXES=''
LENIENCE=''
PROJECT=.
FRAMEWORKS=''

check_host_libraries() {
    :
}

build_sources() {
    :
}

requirements() {
    cat <<'!END'
dep @ file:///project/wheels/dep-1-py3-none-any.whl \
    --hash=sha256:fbc440113206718d591bd79b0a1e743f8d6f80511d1a85eb965da17712e6747a
side @ file:///project/wheels/side-1-py3-none-any.whl \
    --hash=sha256:d17ea38d710a396f6261f71a333f07ffae341823615fc025208dd862e700ea8c
!END
}

build_index() {
    cat <<'!END'
!END
}

locked_files() {
    cat <<'!END'
dep fbc440113206718d591bd79b0a1e743f8d6f80511d1a85eb965da17712e6747a dep-1-py3-none-any.whl
side d17ea38d710a396f6261f71a333f07ffae341823615fc025208dd862e700ea8c side-1-py3-none-any.whl
!END
}

settings_filter() {
    cat <<'!END'
"""Prints shell commands that leave an installer only its settings for reaching an index.

Any other setting could change what is installed, or where. Usage: uv|pip NETRC [NAME=ADDRESS...]
"""

import configparser
import importlib
import os
import re
import shlex
import sys
from pathlib import Path
from typing import Any, Dict, Iterator, List, Optional
from urllib.parse import quote, unquote, urlsplit

UV_KEYS = "native-tls system-certs keyring-provider cache-dir no-cache link-mode compile-bytecode offline".split()
PIP_KEYS = """cert client-cert trusted-host proxy timeout default-timeout retries resume-retries keyring-provider
    cache-dir no-cache-dir index-url no-index progress-bar""".split()
KEPT_OF_UV = (
    "DEFAULT_INDEX|INDEX_URL|INDEX_.*_(USERNAME|PASSWORD)|INSECURE_HOST|HTTP_.*|CONCURRENT_.*|NO_PROGRESS|.*_DIR"
)
USER = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))
SYSTEM = [Path(folder) for folder in (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")]

Table = Dict[str, Any]


def variable(tool: str, key: str) -> str:
    return "{}_{}".format(tool, re.sub("[-.]", "_", key.upper()))


def is_on(value: object) -> bool:
    return str(value).lower() in ("1", "true", "yes", "on")


def read_toml(path: Path) -> Table:
    for module in ("tomllib", "pip._vendor.tomli"):
        try:
            return dict(importlib.import_module(module).loads(path.read_text(encoding="utf-8-sig")))
        except ImportError:
            continue
        except ValueError as cause:
            if path.name == "pyproject.toml":
                return {}
            sys.exit(f"error: {path}: {cause}")
    print(f"warning: this Python cannot read {path}; set UV_DEFAULT_INDEX if it names your index", file=sys.stderr)
    return {}


def uv_tables() -> Iterator[Table]:
    """The project's, the user's and the system's. The earlier one wins."""
    in_project = (
        folder / name for folder in [Path.cwd(), *Path.cwd().parents] for name in ("uv.toml", "pyproject.toml")
    )
    places = [list(in_project), [USER / "uv/uv.toml"], [folder / "uv/uv.toml" for folder in [*SYSTEM, Path("/etc")]]]
    if os.environ.get("UV_CONFIG_FILE"):
        places = [[Path(os.environ["UV_CONFIG_FILE"])]]
    elif is_on(os.environ.get("UV_NO_CONFIG")):
        places = []
    for paths in places:
        for path in filter(os.path.isfile, paths):
            table = read_toml(path).get("tool", {}).get("uv") if path.name == "pyproject.toml" else read_toml(path)
            if table is not None:
                yield dict(table.get("pip", {}), folder=path.resolve().parent)
                yield dict(table, folder=path.resolve().parent)
                break


def pip_options() -> Dict[str, str]:
    named = os.environ.get("PIP_CONFIG_FILE", "")
    of_user = [] if os.path.exists(named) else [Path(os.path.expanduser("~/.pip")), USER / "pip"]
    folders = [*(folder / "pip" for folder in SYSTEM), Path("/etc"), *of_user, Path(sys.prefix)]
    parser = configparser.RawConfigParser(strict=False)
    parser.read([] if named == os.devnull else [*(folder / "pip.conf" for folder in folders), Path(named)])
    entries = [entry for name in ("global", "install") if parser.has_section(name) for entry in parser.items(name)]
    found = {variable("PIP", key.lstrip("-")): value for key, value in entries}
    return {**found, **{name: value for name, value in os.environ.items() if name.startswith("PIP_") and value}}


class Index:
    def __init__(self, written: str, role: str, folder: Path = Path(), is_flat: bool = False) -> None:
        named = re.fullmatch("([^:/=]+)=(.*)", written)
        self.name, address = named.groups() if named else ("", written)
        self.address = address if "://" in address else (folder / address).resolve().as_uri()
        self.role, self.is_flat = role, is_flat

    def login(self) -> Optional[List[str]]:
        for tool in ("STACKLOCK_INDEX", "UV_INDEX"):
            for name in filter(None, [self.name, "default" if self.role == "default" else ""]):
                given = [os.environ.get(variable(tool, f"{name}_{part}"), "") for part in ("username", "password")]
                if any(given):
                    return given
        parts = urlsplit(self.address)
        return [unquote(parts.username or ""), unquote(parts.password or "")] if "@" in parts.netloc else None

    def with_login(self) -> str:
        login, parts = self.login(), urlsplit(self.address)
        prefix = ":".join(quote(part, safe="") for part in login) + "@" if login and parts.netloc else ""
        return parts._replace(netloc=prefix + parts.netloc.rpartition("@")[2]).geturl() if prefix else self.address


def configured_indexes(tables: List[Table], pip: Dict[str, str]) -> Iterator[Index]:
    for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"):
        yield from (Index(address, "default") for address in [os.environ.get(name)] if address)
    for name in ("UV_INDEX", "UV_EXTRA_INDEX_URL"):
        yield from (Index(address, "extra") for address in os.environ.get(name, "").split())
    yield from (Index(it, "extra", is_flat=True) for it in os.environ.get("UV_FIND_LINKS", "").split(",") if it)
    for table in tables:
        for entry in table.get("index", []):
            role = "default" if entry.get("default") else "explicit" if entry.get("explicit") else "extra"
            written = "=".join(entry[key] for key in ("name", "url") if key in entry)
            yield Index(written, role, table["folder"], entry.get("format") == "flat")
        yield from (Index(address, "default", table["folder"]) for address in [table.get("index-url")] if address)
        yield from (Index(address, "extra", table["folder"]) for address in table.get("extra-index-url", []))
        yield from (Index(address, "extra", table["folder"], True) for address in table.get("find-links", []))
    yield from (Index(address, "default") for address in pip.get("PIP_INDEX_URL", "").split())
    yield from (Index(address, "extra") for address in pip.get("PIP_EXTRA_INDEX_URL", "").split())
    yield from (Index(address, "extra", is_flat=True) for address in pip.get("PIP_FIND_LINKS", "").split())


def write_netrc(path: str, indexes: List[Index]) -> bool:
    """Files of other indexes than the default are installed by address, and get their login from here."""
    logins = {urlsplit(index.address).hostname: index.login() for index in reversed(indexes) if index.login()}
    own = Path(os.environ.get("NETRC") or os.path.expanduser("~/.netrc"))
    lines = [own.read_text()] if logins and own.is_file() else []
    for host, login in logins.items():
        user, password = (re.sub(r'([\s"\\])', r"\\\1", part) or '""' for part in login or [])
        lines.append(f"machine {host} login {user} password {password}")
    Path(path).write_text("\n".join([*lines, ""]))
    return bool(logins)


def main(installer: str, netrc: str, *of_manifest: str) -> None:
    tables, pip = list(uv_tables()), pip_options() if installer == "pip" else {}
    indexes = [*configured_indexes(tables, pip), *(Index(written, "explicit") for written in of_manifest)]
    kept = {variable("UV", key) for key in UV_KEYS} | {variable("PIP", key) for key in PIP_KEYS}
    for name in os.environ:
        if re.fullmatch(r"(UV|PIP)_\w+", name) and name not in kept and not re.fullmatch(f"UV_({KEPT_OF_UV})", name):
            print("unset", name)
    values = {name: value for name, value in pip.items() if name in kept}
    for table in reversed(tables):
        values.update({variable("UV", key): str(table[key]) for key in UV_KEYS if table.get(key)})
        values.update(
            {key.upper().replace("-", "_"): table[key] for key in ("http-proxy", "https-proxy") if key in table}
        )
    values["UV_INSECURE_HOST"] = " ".join(host for table in tables for host in table.get("allow-insecure-host", []))
    values = {name: value for name, value in values.items() if value and not os.environ.get(name)}
    values.update(UV_NO_CONFIG="1", PIP_CONFIG_FILE=os.devnull)
    if write_netrc(netrc, indexes):
        values["NETRC"] = netrc

    default = next((index for index in indexes if index.role == "default"), None)
    has_no_index = is_on(pip.get("PIP_NO_INDEX")) or any(table.get("no-index") for table in tables)
    flat = [index.with_login() for index in indexes if index.is_flat and (index.role == "extra" or index is default)]
    if has_no_index or default and default.is_flat:
        values.update(UV_FIND_LINKS=",".join(flat), PIP_FIND_LINKS=" ".join(flat), no_index="--no-index")
    elif default:
        values.update(UV_DEFAULT_INDEX=default.with_login())
    others = [index.with_login() for index in indexes if index.role == "extra" and not index.is_flat]
    values.update(more_indexes=" ".join(others), more_links=" ".join(flat))
    for name, value in values.items():
        print("export" if name.isupper() else "", f"{name}={shlex.quote(value)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
!END
}

preload_hook() {
    cat <<'!END'
!END
}

say() { printf '%s\n' "$*" >&2; }
fail() { say "error: $*"; exit 1; }
has() { command -v "$1" >/dev/null 2>&1; }

problems=0
problem() { say "error: $*"; problems=$((problems + 1)); }

# Prints where the loader would find a library.
find_library() {
    rest=${LD_LIBRARY_PATH:-}:
    while [ -n "$rest" ]; do
        if [ -n "${rest%%:*}" ] && [ -e "${rest%%:*}/$1" ]; then
            printf '%s\n' "${rest%%:*}/$1"
            return
        fi
        rest=${rest#*:}
    done
    PATH=$PATH:/sbin:/usr/sbin ldconfig -p 2>/dev/null | NAME=$1 awk '$1 == ENVIRON["NAME"] && /64/ { print $NF; exit }'
}

need_library() {
    [ -n "$(find_library "$1")" ] || problem "this machine lacks $1: $2"
}

check_host() {
    [ "$(uname -s) $(uname -m)" = "Linux $CPU" ] || problem "the stack is for Linux $CPU, and this is $(uname -s) $(uname -m)"
    found=$(getconf GNU_LIBC_VERSION 2>/dev/null | sed -n 's/^glibc 2\.\([0-9]*\).*/\1/p')
    [ "${found:-0}" -ge "${GLIBC#2.}" ] || problem "the stack needs glibc $GLIBC or later, and this machine has ${found:+2.}${found:-none}"
    for version in $LIBSTDCXX; do
        found=$(find_library libstdc++.so.6)
        grep -qF "$version" "${found:-/dev/null}" || problem "the stack needs a libstdc++ with $version: install or upgrade libstdc++6 (apt) or libstdc++ (dnf)"
    done
    if [ -n "$LIBGCC" ]; then
        found=$(find_library libgcc_s.so.1)
        grep -qF "$LIBGCC" "${found:-/dev/null}" || problem "the stack needs a libgcc with $LIBGCC: upgrade libgcc-s1 (apt) or libgcc (dnf)"
    fi
    if [ -n "$ROCM" ] && [ ! -w /dev/kfd ]; then
        say "warning: ROCm cannot use /dev/kfd; running on a GPU takes AMD's driver and the render group, or in a container --device /dev/kfd --device /dev/dri"
    fi
    if [ -n "$DRIVER" ]; then
        found=$(nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>/dev/null | sed -n '1s/^\([0-9][0-9]*\).*/\1/p')
        [ -n "$found" ] || say "warning: nvidia-smi finds no driver; running on a GPU takes driver $DRIVER or later"
        [ "${found:-$DRIVER}" -ge "$DRIVER" ] || problem "the stack needs NVIDIA driver $DRIVER or later, and this machine has $found"
    fi
    check_host_libraries
    [ "$problems" -eq 0 ] || fail "nothing was installed; to build for another machine, pass --skip-host-checks"
}

# Succeeds if the interpreter $1 has the base image's packages, and else prints those that it lacks.
has_base() {
    [ -z "$BASE" ] || "$1" -I -c 'import importlib.metadata, sys
def version(name):
    return next((it.version for it in importlib.metadata.distributions(name=name)), "none")
wanted = [pin.split("==") for pin in sys.argv[1].split()[1:]]
plain = lambda text: [part.lstrip("0") for part in __import__("re").findall("[0-9]+", text)]
other = [f"{name} {locked} (it has {version(name)})" for name, locked in wanted if plain(version(name)) != plain(locked)]
print(*other, sep=", ")
sys.exit(bool(other))' "$BASE"
}

# Sets $python to an interpreter outside any virtual environment, since ENV_DIR may be moved aside.
find_python() {
    probe='import sys, sysconfig
threading = "t" if sysconfig.get_config_var("Py_GIL_DISABLED") else ""
sys.exit("%d.%d%s" % (*sys.version_info[:2], threading) != sys.argv[1] or print(__import__("os").path.realpath(getattr(sys, "_base_executable", sys.executable))))'
    if [ -n "${PYTHON:-}" ]; then
        set -- "$PYTHON"
    else
        set -- "python$PYTHON_SERIES" python3 python "$(uv python find --no-project "$PYTHON_SERIES" 2>/dev/null || :)"
    fi
    lacking=''
    for candidate; do
        python=$("$candidate" -I -c "$probe" "$PYTHON_SERIES" 2>/dev/null) || continue
        [ -n "$python" ] || continue
        base_python=$candidate
        found=$(has_base "$candidate") && return
        lacking=${lacking:-"$candidate lacks $found"}
    done
    [ -z "$lacking" ] || fail "the stack is for a base image, and $lacking; run this in that image, or set PYTHON to its interpreter"
    fail "the stack needs Python $PYTHON_SERIES: install it (uv python install $PYTHON_SERIES), or set PYTHON to its path"
}

# What a folder holds, apart from this script's own bookkeeping and a mount point's.
entries() {
    folder=$1
    shift
    find "$folder/." ! -name . -prune ! -name lost+found ! -name .stacklock-previous ! -name .stacklock-unfinished "$@"
}

# Whatever is replaced is deleted, so it must be an environment and nothing more.
check_replaceable() {
    [ -e "$env_dir" ] || return 0
    [ -d "$env_dir" ] || fail "$env_dir is not a folder"
    [ -f "$env_dir/pyvenv.cfg" ] || [ -z "$(entries "$env_dir")" ] || fail "$env_dir is not a virtual environment; choose another folder"
    for entry in "$env_dir"/* "$env_dir"/.[!.]*; do
        [ -e "$entry" ] || continue
        case ${entry##*/} in
            bin | etc | include | lib | lib64 | man | share | pyvenv.cfg | CACHEDIR.TAG | .gitignore | .lock | .stacklock | .stacklock-* | lost+found) ;;
            *) grep -qxF -e "${entry##*/}" "$env_dir/.stacklock" 2>/dev/null || fail "$entry is not part of an environment; move it, or choose another folder" ;;
        esac
    done
}

uri() { "$python" -I -c 'import pathlib, sys; print(pathlib.Path(*sys.argv[1:]).resolve().as_uri())' "$@"; }
in_project() { uri "$(dirname "$0")" "$PROJECT" "$1"; }

# The lines of a .pth file that shows the base image's packages to the environment.
base_hook() {
    [ -z "$BASE" ] || "$base_python" -I -c 'import os, sys
for folder in sys.path:
    if folder.endswith("-packages") and not os.path.realpath(folder).startswith(sys.argv[1] + "/"):
        print(folder, f"import site; site.addsitedir({folder!r})", sep="\n")' "$env_dir"
}

wheelhouse_requirements() {
    base=$(uri "$wheelhouse")
    # uv takes an escaped `#` in a path for the start of a fragment.
    case $wheelhouse in *'#'*) base=$(uri "$scratch")/wheelhouse ;; esac
    locked_files | while read -r name hash file; do
        [ -f "$wheelhouse/$file" ] || fail "$wheelhouse lacks $file; run: stacklock download $wheelhouse"
        printf '%s @ %s/%s --hash=sha256:%s\n' "$name" "$base" "$file" "$hash"
    done
}

place() { printf '%s\n' "$1" | sed 's|://[^/]*@|://|; s|/$||'; }

# Either installer gets the default index that `stacklock lock` would take here, and nothing that could alter the lock.
no_index='' more_indexes='' more_links=''
choose_settings() {
    # shellcheck disable=SC2086 # a list of words
    commands=$(set -f; settings_filter | "$python" -I - "$installer" "$scratch/netrc" $INDEXES) || fail "cannot read the settings of $installer"
    eval "$commands"
    index=${UV_DEFAULT_INDEX:-}
    named=$({ requirements; build_index; } | sed -n 's/^--index-url //p' | sed 1q)
    # For the same place, the variable may bring credentials.
    [ -z "$named" ] || [ "$(place "$named")" = "$(place "$index")" ] || index=$named
    [ -z "$named" ] || no_index=''
    unset UV_INDEX_URL UV_DEFAULT_INDEX PIP_INDEX_URL
    [ -z "$index" ] || export UV_DEFAULT_INDEX="$index" PIP_INDEX_URL="$index"
}

make_environment() {
    if [ "$installer" = pip ]; then
        "$python" -I -m venv "$env_dir" || fail "Python cannot make an environment: apt-get install python$PYTHON_SERIES-venv, or install uv"
        return
    fi
    # It may be installed in the environment that was moved aside.
    case $uv in "$env_dir"/*) uv=$previous/${uv#"$env_dir"/} ;; esac
    "$uv" venv --quiet --no-project --allow-existing --python "$python" "$env_dir"
}

run_installer() {
    if [ -n "$wheelhouse" ]; then
        set -- "$@" --no-index --find-links "$scratch/wheelhouse"
    elif [ -n "$no_index" ]; then
        set -- "$@" "$no_index"
    fi
    if [ "$installer" = uv ]; then
        "$uv" pip install --python "$env_dir/bin/python" "$@"
    else
        # shellcheck disable=SC2086 # a list of words
        "$env_dir/bin/python" -I -m pip install --disable-pip-version-check --ignore-requires-python $LENIENCE "$@"
    fi
}

# The whole lock for this installer, a line for each option or package.
all_requirements() {
    if [ -n "$wheelhouse" ]; then
        wheelhouse_requirements
    elif [ "$installer" = uv ]; then
        # uv takes `==1.0` for any `1.0+label` that the index has too, whatever the hash says.
        requirements | sed -e '/\\$/N' -e 's/\\\n *//' -e 's/^\([^ =]*\)==\([^ =+]* \)/\1===\2/'
    else
        requirements | sed -e '/\\$/N' -e 's/\\\n *//'
    fi
}

# Writes the list of the packages that are among the names in $2 if $1 is 1, and of the others if it is 0.
select_packages() {
    NAMES=" $2 " awk -F '[ =]' -v wanted="$1" '/^-/ || (index(ENVIRON["NAMES"], " " $1 " ") > 0) == wanted' "$list.all" >"$list"
}

# Prints a pin for each package in the environment that no argument names, and that any index could have.
installed_versions() {
    "$env_dir/bin/python" -I -c 'import importlib.metadata, re, sys
plain = lambda name: re.sub(r"[-_.]+", "-", name).lower()
named = {plain(name) for name in re.findall(r"[\w.-]+", " ".join(sys.argv[1:]))}
for it in importlib.metadata.distributions():
    if plain(it.metadata["Name"]) not in named and "+" not in it.version:
        print(it.metadata["Name"], it.version, sep="==")' "$@"
}

# Builds the source package $1, and installs it. The arguments after $2 are the tools that the lock lacks.
# $2 is `locked` to build against the environment, `isolated` to leave it to the installer, or `either`.
# For a commit or a folder, $tree is its line in a requirements file.
tree=''
build() {
    name=$1 how=$2 tools=$env_dir/.stacklock-build
    shift 2
    say "Building $name"
    # Build tools are not locked, so they may come from any of the user's indexes.
    if [ -z "$wheelhouse$no_index" ]; then
        [ -z "$more_indexes" ] || export UV_INDEX="$more_indexes" PIP_EXTRA_INDEX_URL="$more_indexes"
        [ -z "$more_links" ] || UV_FIND_LINKS=$(printf '%s' "$more_links" | tr ' ' ,) PIP_FIND_LINKS=$more_links
        export UV_FIND_LINKS PIP_FIND_LINKS
    fi
    if [ "$how" != isolated ] && [ $# -gt 0 ]; then
        { [ -n "$wheelhouse" ] || build_index; printf '%s\n' "$@"; } >"$list"
        # The tools' own dependencies would hide the locked ones, so they get the locked versions where they can.
        installed_versions "$FRAMEWORKS" "$@" >"$list.pins"
        run_installer --quiet --target "$tools" -r "$list" -c "$list.pins" 2>/dev/null ||
            run_installer --quiet --target "$tools" -r "$list" || say "warning: could not install what building $name needs: $*"
        rm "$list.pins"
        # A tool may have brought its own torch along.
        for module in $FRAMEWORKS; do rm -rf "${tools:?}/$module" "$tools/$module"-*.dist-info; done
    fi
    set -- --no-deps --force-reinstall -r "$list"
    if [ -n "$tree" ]; then
        { [ -n "$wheelhouse" ] || build_index; printf '%s\n' "$tree"; } >"$list"
    else
        select_packages 1 "$name"
        set -- "$@" --require-hashes
    fi
    if [ "$how" = isolated ] || ! build_against_environment "$@"; then
        [ "$how" != locked ] || fail "$name did not build; name what it lacks under [build.$name] in the manifest, as \`requires\` or \`env\`"
        [ "$how" = isolated ] || say "$name did not build against the locked packages; trying it apart from them"
        run_installer "$@"
    fi
    rm -rf "$tools"
}

# No cache is used, since a cached wheel may have been built for another torch.
build_against_environment() (
    PYTHONPATH=$tools PATH=$tools/bin:$env_dir/bin:$PATH
    export PYTHONPATH PATH
    [ "$installer" = uv ] || set -- "$@" --use-pep517
    run_installer --no-build-isolation --no-cache-dir "$@"
)

# When uv reinstalls a package it asks for its file again, and many mirrors answer by sending all of it. So that is kept
# for packages that are already there, and for a second try.
install_wheels() {
    set -- --no-deps --require-hashes -r "$list"
    if [ "$installer" = uv ]; then
        replaced=$(awk -F '[ =]' '!/^-/ { print $1 }' "$list" | "$env_dir/bin/python" -I -c 'import importlib.metadata, sys
for name in sys.stdin.read().split():
    if list(importlib.metadata.distributions(name=name)):
        print("--reinstall-package", name)')
        # shellcheck disable=SC2086 # a list of words
        ! run_installer $replaced "$@" || return 0
        say "Trying again, without uv's cache"
    fi
    run_installer --force-reinstall "$@"
}

install_packages() {
    list=$env_dir/.stacklock-requirements.txt
    site=$("$env_dir/bin/python" -I -c 'import sysconfig; print(sysconfig.get_path("platlib"))')
    [ -z "$base_folders" ] || printf '%s\n' "$base_folders" >"$site/_stacklock_base.pth"
    all_requirements >"$list.all"
    select_packages 0 "$SOURCES"
    ! grep -q '^[^-]' "$list" || install_wheels
    rm -f "$site/_stacklock_preload.pth" "$site/_stacklock_preload.py"
    if [ -n "$(preload_hook)" ]; then
        preload_hook >"$site/_stacklock_preload.py"
        echo 'import _stacklock_preload' >"$site/_stacklock_preload.pth"
    fi
    build_sources
    rm "$list" "$list.all"
}

# What a source package installs is known only once it is built: the modules that are named like it, or its only one.
built_modules() {
    [ -z "$SOURCES" ] || "$env_dir/bin/python" -I -c 'import importlib.metadata, sys
for name in sys.argv[1].split():
    files = [file.parts for file in importlib.metadata.files(name) or [] if file.suffix in (".py", ".so")]
    modules = {path[0].split(".")[0] for path in files if len(path) == 1 or len(path) == 2 and path[1].startswith("__init__.")}
    modules = sorted(filter(str.isidentifier, modules - {"test", "tests", "setup", "docs", "examples"}))
    name = name.replace("-", "_")
    print(*[m for m in modules if m.lower() in name or name in m.lower() or len(modules) == 1], end=" ")' "$SOURCES"
}

test_imports() {
    [ "$host_checks" = yes ] || return 0
    modules=$(printf '%s %s' "$MODULES" "$(built_modules)" | awk '{ $1 = $1; print }')
    [ -n "$modules" ] || return 0
    "$env_dir/bin/python" -I -c 'import sys; [__import__(name) for name in sys.argv[1].split()]' "$modules" ||
        fail "the import test failed"
    say "Imported $modules"
}

# The lock, the folder's place, its top level and what is installed, for telling whether anything changed since.
state() {
    printf '%s %s\n' "$LOCK_ID" "$env_dir"
    (cd "$env_dir" && printf '%s\n' * lib/python*/site-packages/*.dist-info)
    cat "$env_dir"/lib/python*/site-packages/*.dist-info/direct_url.json 2>/dev/null | cksum
}

# shellcheck disable=SC2016 # the inner shell expands these
move_entries() { entries "$1" -exec sh -c 'mv -- "$@" "$0"' "$2" {} +; }

# An environment cannot be moved once it is built, and its folder may be a mount point. So the old one waits inside
# that folder until all is well. The marker says how far a run got, for a later one if this one is killed.
roll_back() {
    [ -e "$marker" ] || return 0
    stage=$(cat "$marker")
    case $stage in building*) entries "$env_dir" -exec rm -rf {} + ;; esac
    : >"$marker"
    if [ -d "$previous" ]; then
        [ -z "$(entries "$previous")" ] || say "$env_dir is as it was before"
        move_entries "$previous" "$env_dir"
        rmdir "$previous"
    fi
    rm "$marker"
    case $stage in *new) rmdir "$env_dir" ;; esac
}

env_dir='' wheelhouse='' host_checks=yes
while [ $# -gt 0 ]; do
    case $1 in
        --skip-host-checks) host_checks=no ;;
        --wheelhouse) [ $# -gt 1 ] || fail "--wheelhouse needs a folder"; wheelhouse=$2; shift ;;
        -h | --help) sed -n '2,10s/^# \{0,1\}//p' "$0"; exit ;;
        -*) fail "unknown option $1; see --help" ;;
        *) [ -z "$env_dir" ] || fail "name one environment folder; see --help"; env_dir=$1 ;;
    esac
    shift
done
env_dir=${env_dir:-.venv}
installer=${INSTALLER:-$(if has uv; then echo uv; else echo pip; fi)}
[ "$installer" = uv ] || [ "$installer" = pip ] || fail "INSTALLER is $installer; it can be uv or pip"
[ "$installer" = pip ] || has uv || fail "INSTALLER is uv, which is not installed"

[ "$host_checks" = no ] || check_host
find_python
absolute() { "$python" -I -c 'import os, sys; print(os.path.realpath(sys.argv[1]))' "$1"; }
env_dir=$(absolute "$env_dir")
[ -z "$wheelhouse" ] || wheelhouse=$(absolute "$wheelhouse")
[ "$installer" = pip ] || uv=$(absolute "$(dirname "$(command -v uv)")")/uv
previous=$env_dir/.stacklock-previous
marker=$env_dir/.stacklock-unfinished
mkdir -p "${env_dir%/*}/"
# A second run waits for the first, whose work it would otherwise take for a killed run's.
if has flock && [ -r "${env_dir%/*}/" ]; then exec 9<"${env_dir%/*}/" && { flock 9 || :; }; fi
roll_back
base_folders=$(base_hook)
scratch=$(mktemp -d)
trap 'roll_back; rm -rf "$scratch"' EXIT
trap 'exit 130' HUP INT TERM
[ -z "$wheelhouse" ] || ln -s "$wheelhouse" "$scratch/wheelhouse"
choose_settings

# From here on, the environment is replaced as a whole.
if [ -f "$env_dir/.stacklock" ] && [ -x "$env_dir/bin/python" ] && [ "$(grep -v '^\.' "$env_dir/.stacklock")" = "$(state)" ] && (test_imports); then
    say "$env_dir is up to date"
    exit
fi

check_replaceable
rm -rf "$previous"
if [ -e "$env_dir" ]; then stage=building; else stage=building-new; fi
mkdir -p "$previous" 2>/dev/null || fail "cannot write to $env_dir; choose a folder that you own"
: >"$marker"
move_entries "$env_dir" "$previous"
echo "$stage" >"$marker"
make_environment
install_packages
test_imports
state >"$env_dir/.stacklock"
rm "$marker"
rm -rf "$previous"
# Hidden entries that packages installed may be replaced too.
(cd "$env_dir" && printf '%s\n' .[!.]* >>.stacklock)
say "Installed into $env_dir; to use it: . '$env_dir/bin/activate'"
