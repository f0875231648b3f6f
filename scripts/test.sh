#!/bin/sh
# Installs the tests' tools if need be, then runs `cargo test` with these arguments.
set -eu
cd "$(dirname "$0")/.."
scripts/install-tools.sh
exec cargo test --locked "$@"
