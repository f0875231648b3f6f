name: stacklock audit
description: Check that a Python lock will import and run with the project's code, and fail only on what is new.
branding:
  icon: lock
  color: green

inputs:
  lock:
    description: The lock to audit, or the folder that has it.
    default: .
  baseline:
    description: A commit, a branch or a file whose findings do not count. Empty lets all count.
    default: ${{ github.event.pull_request.base.sha }}
  arguments:
    description: More flags for `stacklock audit`, separated by spaces, such as `--all --gpu H100`.
    default: ""
  sarif:
    description: A file to write the findings to, as SARIF.
    default: ""
  wheel:
    description: The path or address of a stacklock wheel. Without it, that of this action's release is taken.
    default: ""

runs:
  using: composite
  steps:
    - name: Install stacklock
      shell: sh
      env:
        WHEEL: ${{ inputs.wheel }}
        RELEASES: ${{ github.server_url }}/${{ github.action_repository }}/releases
      run: sh "$GITHUB_ACTION_PATH/scripts/action.sh" install
    # Restoring and saving are apart, so that a run that fails still fills the cache.
    - id: cache
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/stacklock-cache
        key: stacklock-${{ runner.arch }}-${{ hashFiles('**/*.lock', '**/pylock*.toml', '**/requirements*.txt') }}
        restore-keys: stacklock-${{ runner.arch }}-
    - name: Audit
      shell: sh
      env:
        STACKLOCK_CACHE_DIR: ${{ runner.temp }}/stacklock-cache
        LOCK: ${{ inputs.lock }}
        BASELINE: ${{ inputs.baseline }}
        ARGUMENTS: ${{ inputs.arguments }}
        SARIF: ${{ inputs.sarif }}
      run: sh "$GITHUB_ACTION_PATH/scripts/action.sh" audit
    - if: ${{ !cancelled() && steps.cache.outputs.cache-primary-key && steps.cache.outputs.cache-hit != 'true' }}
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/stacklock-cache
        key: ${{ steps.cache.outputs.cache-primary-key }}
