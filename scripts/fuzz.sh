#!/bin/sh
# Fuzzes the named targets, or all, for SECONDS_EACH (default: 600). Needs `cargo install --locked cargo-fuzz`.
# Mend what it finds, and keep the input in fuzz/inputs/TARGET, which the tests replay.
set -eu
cd "$(dirname "$0")/.."
cp Cargo.lock fuzz/  # the same dependencies as the product
[ $# -gt 0 ] || set -- tail_inflate elf fat_binary ptx index_page source_archive lock python project
for target; do
    mkdir -p "fuzz/corpus/$target"
    # Without a sanitizer, it builds on stable Rust.
    cargo fuzz run --sanitizer none --debug-assertions --codegen-units 16 "$target" \
        "fuzz/corpus/$target" "fuzz/inputs/$target" -- -max_total_time="${SECONDS_EACH:-600}" -timeout=10 -max_len=32768
done
