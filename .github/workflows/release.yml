name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup update stable && rustup default stable
      - run: scripts/build-wheel.sh
      - name: Run it on glibc 2.28
        run: >
          docker run --rm --volume "$PWD/target/wheels:/wheels" almalinux:8
          sh -c 'dnf -q -y install unzip && unzip -q -j /wheels/*.whl "*/scripts/stacklock" && ./stacklock --version'
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.runner }}
          path: target/wheels/*.whl

  # The action takes its wheel from here, once someone has published the draft.
  draft:
    if: github.ref_type == 'tag'
    needs: wheel
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --notes "See CHANGELOG.md." ./*.whl
        env:
          GH_TOKEN: ${{ github.token }}
