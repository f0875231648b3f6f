#!/bin/sh
# Builds a wheel for this machine's CPU in target/wheels. zig links it against glibc 2.28, so that it runs on older systems.
set -eu
cd "$(dirname "$0")/.."

python3 -m venv target/wheel-tools
target/wheel-tools/bin/python -m pip install --quiet --disable-pip-version-check 'maturin>=1.8,<2' 'ziglang==0.14.1'
PATH=$PWD/target/wheel-tools/bin:$PATH maturin build --profile dist --zig --compatibility manylinux_2_28 --out target/wheels
