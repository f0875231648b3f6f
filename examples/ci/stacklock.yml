# Copy to .github/workflows/, and set the repository variable STACKLOCK_SOURCE to stacklock's git URL.
name: stacklock

on:
  pull_request:
  schedule:
    - cron: "17 4 * * *"

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    env:
      STACKLOCK_SOURCE: ${{ vars.STACKLOCK_SOURCE }}
    steps:
      - uses: actions/checkout@v4
      - id: binary
        uses: actions/cache@v4
        with:
          path: ~/.cargo/bin/stacklock
          key: stacklock-1  # raise this to upgrade
      - if: steps.binary.outputs.cache-hit != 'true'
        run: rustup update stable && cargo +stable install --locked --git "$STACKLOCK_SOURCE" stacklock
      # Offline, so an index that is down cannot block a merge.
      - run: stacklock check
      # Catches re-uploads, yanks and vanished nightlies.
      - if: github.event_name == 'schedule'
        run: stacklock check --online
