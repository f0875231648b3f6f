#!/bin/sh
# The tests on real wheels. They need PyPI, x86-64, Python 3.12 on PATH, libnuma, micromamba and 30 GB of disk.
# The one for a Dockerfile also needs debootstrap, and root.
set -eu
cd "$(dirname "$0")/.."
scripts/install-tools.sh

# NVIDIA's stub lets GPU libraries load without a GPU.
stub=$PWD/target/stub-driver
if [ ! -e "$stub/libcuda.so.1" ]; then
    micromamba create -q -y -p "$stub/package" --no-deps -c conda-forge cuda-driver-dev_linux-64=12.8
    ln -s package/targets/x86_64-linux/lib/stubs/libcuda.so "$stub/libcuda.so.1"
fi

STUB_DRIVER=$stub exec cargo test --locked --no-fail-fast --lib --test real -- --ignored --test-threads 1 "$@"
