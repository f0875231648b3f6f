#!/bin/sh
# Installs what the tests use as judges: system programs through apt, and Python tools in target/tools.
set -eu
cd "$(dirname "$0")/.."

missing=''
for pair in gcc:gcc git:git g++:g++ readelf:binutils patchelf:patchelf shellcheck:shellcheck openssl:openssl python3:python3 \
    clang-19:clang-19 ld.lld-19:lld-19 clang-offload-bundler-19:clang-tools-19; do
    command -v "${pair%:*}" >/dev/null || missing="$missing ${pair#*:}"
done
[ -x /usr/bin/time ] || missing="$missing time"
python3 -c 'import ensurepip' 2>/dev/null || missing="$missing python3-venv"

if [ -n "$missing" ]; then
    if [ "$(id -u)" -ne 0 ] || ! command -v apt-get >/dev/null; then
        echo "error: the tests need more programs; on Debian or Ubuntu, run: sudo apt-get install$missing" >&2
        exit 2
    fi
    apt-get update -qq
    # shellcheck disable=SC2086 # a list of words
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y $missing
fi

if ! python3 -c 'import tomllib' 2>/dev/null; then
    echo "error: the tests need Python 3.11 or later; put one first on PATH as python3" >&2
    exit 2
fi

if ! cmp -s scripts/test-tools.txt target/tools/installed.txt; then
    python3 -m venv --clear target/tools
    target/tools/bin/python -m pip install --quiet --disable-pip-version-check -r scripts/test-tools.txt
    cp scripts/test-tools.txt target/tools/installed.txt
fi

# Tests serve these on loopback, to build source packages with.
if [ ! -d target/tools/build-wheels ]; then
    target/tools/bin/python -m pip download --quiet --disable-pip-version-check --no-deps \
        --dest target/tools/build-wheels.part setuptools==80.9.0 wheel==0.45.1
    mv target/tools/build-wheels.part target/tools/build-wheels
fi
