#!/bin/sh
# Installs a stack that stacklock locked. Written by `stacklock export`; do not edit.
#
#   sh install.sh [--skip-host-checks] [--wheelhouse DIR] [--stage STAGE] [ENV_DIR]
#
#   ENV_DIR             the virtual environment to make or replace (default: .venv)
#   --skip-host-checks  skip the checks of this machine, and the import test
#   --wheelhouse DIR    install from `stacklock download DIR`, with no network
#   --stage STAGE       for an image's layers: `dependencies` leaves out the project's own folders, and `project` adds them
#
# PYTHON names the interpreter. INSTALLER is uv or pip (default: uv if it is installed).
set -eu

# stacklock: values begin
LOCK_ID='' CPU='' PYTHON_SERIES='' GLIBC='' LIBSTDCXX='' LIBGCC='' ROCM='' DRIVER='' PACKAGES='' MODULES='' SOURCES='' OTHERS='' BASE='' LENIENCE='' PROJECT='' FRAMEWORKS='' TOOLKIT='' LAY_OUT=''
check_host_tools() { need_tool tool weight message; }
check_host_libraries() { need_library soname advice; }
check_addresses() { need_address variable file; }
build_sources() { build name how tool; }
check_versions() { need_version who requirement; }
requirements() { :; }
build_index() { :; }
locked_files() { :; }
lock_facts() { :; }
settings_filter() { :; }
import_test() { :; }
retire_program() { :; }
preload_hook() { :; }
toolkit_hook() { :; }
# stacklock: values end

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

# An address that may hold a token is not written into this script.
need_address() {
    [ -n "$wheelhouse" ] || printenv "$1" >/dev/null || fail "set $1 to the address of $2, or install from a --wheelhouse"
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
    stop_if_unfit
}

# Looks where the packages that compile kernels look.
has_tool() {
    case $1 in
        nvcc)
            home=${CUDA_HOME:-${CUDA_PATH:-}}
            [ -x "${home:-/usr/local/cuda}/bin/nvcc" ] || { [ -z "$home" ] && has nvcc; } ;;
        c-compiler) if [ -n "${CC:-}" ]; then has "${CC%% *}"; else has gcc || has clang; fi ;;
        cxx-compiler) if [ -n "${CXX:-}" ]; then has "${CXX%% *}"; else has c++ || has g++; fi ;;
        python-headers) [ -f "${python%/*/*}/include/python$PYTHON_SERIES/Python.h" ] ;;
        *) has "$1" ;;
    esac
}

need_tool() {
    if has_tool "$1"; then return; fi
    if [ "$2" = error ]; then problem "$3"; else say "warning: $3"; fi
}

stop_if_unfit() {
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
    find "$folder/." ! -name . -prune ! -name lost+found ! -name .stacklock-previous ! -name .stacklock-unfinished \
        ! -name .stacklock-lock ! -name .stacklock-set-aside "$@"
}

# Only an environment is replaced, and no folder that is something else too.
check_replaceable() {
    [ -f "$env_dir/pyvenv.cfg" ] || [ -d "$env_dir/.stacklock-new" ] || [ -z "$(entries "$env_dir")" ] || fail "$env_dir is not a virtual environment; choose another folder"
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
# It ends the run if the lock breaks one of the user's restrictions, and else leaves in $restrictions the flags for build tools.
no_index='' more_indexes='' more_links='' restrictions=''
choose_settings() {
    lock_facts >"$scratch/facts"
    commands=$(settings_filter | "$python" -I - "$installer" "$scratch/netrc" "$scratch/facts") || fail "nothing was installed"
    eval "$commands"
    index=${UV_DEFAULT_INDEX:-}
    named=$({ requirements; build_index; } | sed -n 's/^--index-url //p' | sed 1q)
    # For the same place, the variable may bring credentials.
    [ -z "$named" ] || [ "$(place "$named")" = "$(place "$index")" ] || index=$named
    [ -z "$named" ] || no_index=''
    unset UV_INDEX_URL UV_DEFAULT_INDEX PIP_INDEX_URL
    [ -z "$index" ] || export UV_DEFAULT_INDEX="$index" PIP_INDEX_URL="$index"
}

use_other_indexes() {
    [ -z "$wheelhouse$no_index" ] || return 0
    [ -z "$more_indexes" ] || export UV_INDEX="$more_indexes" PIP_EXTRA_INDEX_URL="$more_indexes"
    [ -z "$more_links" ] || UV_FIND_LINKS=$(printf '%s' "$more_links" | tr ' ' ,) PIP_FIND_LINKS=$more_links
    export UV_FIND_LINKS PIP_FIND_LINKS
}

check_other_indexes() {
    [ -z "$OTHERS" ] || [ -n "$wheelhouse$more_indexes$more_links" ] ||
        fail "the default index is not the source of $OTHERS; set UV_INDEX to the address of the index that is"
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

# For whatever is not locked.
run_restricted() {
    # shellcheck disable=SC2086 # a list of words
    run_installer $restrictions "$@"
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
# For a commit, a folder or an archive that is no release, $tree is its line in a requirements file.
tree=''
build() {
    name=$1 how=$2 tools=$env_dir/.stacklock-build
    shift 2
    say "Building $name"
    # Build tools are not locked, so they may come from any of the user's indexes.
    use_other_indexes
    case $restrictions in
        *--uploaded-prior-to*) "$env_dir/bin/python" -I -m pip install --help | grep -q -e --uploaded-prior-to ||
            fail "this pip cannot keep the build tools of $name to \`exclude-newer\`; install uv" ;;
    esac
    if [ "$how" != isolated ] && [ $# -gt 0 ]; then
        { [ -n "$wheelhouse" ] || build_index; printf '%s\n' "$@"; } >"$list"
        # The tools' own dependencies would hide the locked ones, so they get the locked versions where they can.
        installed_versions "$FRAMEWORKS" "$@" >"$list.pins"
        run_restricted --quiet --target "$tools" -r "$list" -c "$list.pins" 2>/dev/null ||
            run_restricted --quiet --target "$tools" -r "$list" || say "warning: could not install what building $name needs: $*"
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
        run_restricted "$@"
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

# With nowhere to look, an installer succeeds only if what is installed will do.
need_version() (
    wheelhouse='' no_index=--no-index
    unset UV_FIND_LINKS PIP_FIND_LINKS
    run_installer --quiet --no-deps "$2" 2>/dev/null || fail "$1 needs $2, and its build gave another version"
)

install_packages() {
    list=$env_dir/.stacklock-requirements.txt
    site=$("$env_dir/bin/python" -I -c 'import sysconfig; print(sysconfig.get_path("platlib"))')
    [ -z "$base_folders" ] || printf '%s\n' "$base_folders" >"$site/_stacklock_base.pth"
    all_requirements >"$list.all"
    select_packages 0 "$SOURCES $OTHERS"
    ! grep -q '^[^-]' "$list" || install_wheels
    select_packages 1 "$OTHERS"
    NAMES=" $SOURCES " awk -F '[ =]' '!/^--no-index/ && !index(ENVIRON["NAMES"], " " $1 " ")' "$list" >"$list.others"
    mv "$list.others" "$list"
    ! grep -q '^[^-]' "$list" || (use_other_indexes && install_wheels)
    if [ -n "$(preload_hook)" ]; then
        preload_hook >"$site/_stacklock_preload.py"
        echo 'import _stacklock_preload' >"$site/_stacklock_preload.pth"
    fi
    if [ -n "$(toolkit_hook)" ]; then
        toolkit_hook >"$site/_stacklock_toolkit.py"
        echo 'import _stacklock_toolkit; _stacklock_toolkit.activate()' >"$site/_stacklock_toolkit.pth"
        [ -z "$TOOLKIT" ] || "$env_dir/bin/python" -I -c "$LAY_OUT" "$TOOLKIT"
    fi
    install_sources
}

install_sources() {
    list=$env_dir/.stacklock-requirements.txt
    all_requirements >"$list.all"
    build_sources
    [ "$stage" = dependencies ] || check_versions
    rm -f "$list" "$list.all"
}

test_imports() {
    [ "$host_checks" = no ] || [ "$stage" = dependencies ] || "$env_dir/bin/python" -I -c "$(import_test)" "$MODULES" "$SOURCES" || fail "the import test failed"
}

# The lock, the folder's place, its top level and what is installed, for telling whether anything changed since.
state() {
    printf '%s %s\n' "$LOCK_ID${1:-}" "$env_dir"
    (cd "$env_dir" && printf '%s\n' * lib/python*/site-packages/*.dist-info)
    cat "$env_dir"/lib/python*/site-packages/*.dist-info/direct_url.json 2>/dev/null | cksum
}

# shellcheck disable=SC2016 # the inner shell expands these
move_entries() { entries "$1" -exec sh -c 'mv -- "$@" "$0"' "$2" {} +; }

# An environment cannot be moved once it is built, and its folder may be a mount point. So the old one waits inside
# that folder until all is well. The marker says how far a run got, for a later one if this one is killed.
roll_back() {
    [ -e "$marker" ] || return 0
    case $(cat "$marker") in building*) entries "$env_dir" -exec rm -rf {} + ;; esac
    : >"$marker"
    if [ -d "$previous" ]; then
        [ -z "$(entries "$previous")" ] || say "$env_dir is as it was before"
        move_entries "$previous" "$env_dir"
        rmdir "$previous"
    fi
    rm "$marker"
}

# A second run, or `stacklock sync`, waits for the first, whose work it would otherwise take for a killed run's. The
# file is deleted on release, so whoever was waiting for it starts over. Without /proc, as in a chroot, that cannot be told.
take_lock() {
    [ ! -e "$env_dir" ] || [ -d "$env_dir" ] || fail "$env_dir is not a folder"
    while :; do
        [ -d "$env_dir" ] || is_folder_new=yes
        mkdir -p "$env_dir" 2>/dev/null || fail "cannot write to $env_dir; choose a folder that you own"
        { has flock && [ -w "$env_dir" ]; } || return 0
        exec 9>>"$env_dir/.stacklock-lock"
        flock 9 || return 0
        # shellcheck disable=SC3013 # every shell on Linux has it
        if [ "$env_dir/.stacklock-lock" -ef /dev/fd/9 ] || [ ! -e /dev/fd/9 ]; then return; fi
    done
}

clean_up() {
    roll_back
    rm -rf "$scratch" "$env_dir/.stacklock-lock"
    [ -z "$is_folder_new" ] || rmdir "$env_dir" 2>/dev/null || :
}

retire_previous() {
    [ ! -d "$previous" ] || retire_program | "$python" -I - "$previous" "$env_dir" "$PACKAGES"
}

finish() {
    if [ "$stage" = dependencies ]; then state -dependencies; else state; fi >"$env_dir/.stacklock"
    # Hidden entries that packages installed may be replaced too.
    (cd "$env_dir" && printf '%s\n' .[!.]* >>.stacklock)
    say "Installed into $env_dir; to use it: . '$env_dir/bin/activate'"
}

env_dir='' wheelhouse='' host_checks=yes is_folder_new='' stage=''
while [ $# -gt 0 ]; do
    case $1 in
        --skip-host-checks) host_checks=no ;;
        --wheelhouse) [ $# -gt 1 ] || fail "--wheelhouse needs a folder"; wheelhouse=$2; shift ;;
        --stage) case ${2:-} in dependencies | project) stage=$2 ;; *) fail "--stage needs dependencies or project" ;; esac; shift ;;
        -h | --help) sed -n '2,11s/^# \{0,1\}//p' "$0"; exit ;;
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
check_addresses
find_python
if [ "$host_checks" = yes ]; then
    check_host_tools
    stop_if_unfit
fi
absolute() { "$python" -I -c 'import os, sys; print(os.path.realpath(sys.argv[1]))' "$1"; }
env_dir=$(absolute "$env_dir")
[ -z "$wheelhouse" ] || wheelhouse=$(absolute "$wheelhouse")
[ "$installer" = pip ] || uv=$(absolute "$(dirname "$(command -v uv)")")/uv
previous=$env_dir/.stacklock-previous
marker=$env_dir/.stacklock-unfinished
take_lock
scratch=$(mktemp -d)
trap clean_up EXIT
trap 'exit 130' HUP INT TERM
roll_back
retire_previous
base_folders=$(base_hook)
[ -z "$wheelhouse" ] || ln -s "$wheelhouse" "$scratch/wheelhouse"
choose_settings

# The journal is there while `stacklock sync` is at work, or after it was killed.
if [ -f "$env_dir/.stacklock" ] && [ ! -e "$env_dir/.stacklock-journal" ] && [ -x "$env_dir/bin/python" ] &&
    [ "$(grep -v '^\.' "$env_dir/.stacklock")" = "$(state)" ] && (test_imports); then
    say "$env_dir is up to date"
    exit
fi

if [ "$stage" = project ]; then
    [ "$(grep -v '^\.' "$env_dir/.stacklock" 2>/dev/null)" = "$(state -dependencies)" ] || fail "run this with --stage dependencies first"
    install_sources
    test_imports
    finish
    exit
fi

check_replaceable
check_other_indexes
mkdir "$previous" 2>/dev/null || fail "cannot write to $env_dir; choose a folder that you own"
: >"$marker"
move_entries "$env_dir" "$previous"
echo building >"$marker"
make_environment
install_packages
test_imports
rm "$marker"
retire_previous
finish
