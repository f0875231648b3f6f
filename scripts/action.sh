#!/bin/sh
# The steps of action.yml. Its inputs come as variables, so that none can become a command.
set -euf

install() {
    version=$(sed -n 's/^version = "\(.*\)"$/\1/p' "$(dirname "$0")/../Cargo.toml" | head -n 1)
    wheel=${WHEEL:-$RELEASES/download/v$version/stacklock-$version-py3-none-manylinux_2_28_$(uname -m).whl}
    python3 -m pip install --quiet --disable-pip-version-check --no-index --no-deps --upgrade \
        --target "$RUNNER_TEMP/stacklock" -- "$wheel"
    chmod +x "$RUNNER_TEMP/stacklock/bin/stacklock"
    echo "$RUNNER_TEMP/stacklock/bin" >>"$GITHUB_PATH"
}

audit() {
    # shellcheck disable=SC2086 # a list of words
    set -- audit $ARGUMENTS
    # For a branch's first push, the commit before is all zeros.
    if [ -n "$(printf %s "$BASELINE" | tr -d 0)" ]; then
        # A checkout has only its own commit, unless it is told otherwise.
        if ! [ -f "$BASELINE" ] && ! git cat-file -e --end-of-options "$BASELINE^{commit}" 2>/dev/null; then
            git fetch --quiet --depth=1 --end-of-options origin "${BASELINE#origin/}"
            BASELINE=$(git rev-parse FETCH_HEAD)
        fi
        set -- "$@" "--baseline=$BASELINE"
    fi
    status=0
    stacklock "$@" --format markdown -- "$LOCK" >>"$GITHUB_STEP_SUMMARY" || status=$?
    if [ -n "$SARIF" ] && [ "$status" -le 1 ]; then
        stacklock "$@" --format sarif -- "$LOCK" >"$SARIF" 2>/dev/null || [ $? -eq 1 ]
    fi
    return "$status"
}

case $1 in
install) install ;;
audit) audit ;;
esac
