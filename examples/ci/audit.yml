# Copy to .github/workflows/, and put the address of stacklock's repository in place of OWNER/stacklock.
name: stacklock

on:
  pull_request:
  # A cache that the main branch has filled serves every pull request.
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  audit:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: OWNER/stacklock@v0.3.0
        with:
          arguments: --all
          baseline: ${{ github.event.pull_request.base.sha || github.event.before }}
