name: CI
on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "43 3 * * *"
  workflow_call:
permissions:
  contents: read
env:
  # Scheduled runs and releases add the slow tests.
  SCOPE: ${{ (github.event_name == 'schedule' || github.ref_type == 'tag') && '--all' || '' }}
jobs:
  linux:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # for the examples of the first release
      - run: rustup toolchain install 1.95.0 --profile minimal --component clippy,rustfmt && rustup default 1.95.0
      - run: GOBIN=$HOME/.cargo/bin go install github.com/rhysd/actionlint/cmd/actionlint@latest
      - name: Let bwrap make user namespaces
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: bash .ci/run ${SCOPE:+"$SCOPE"}
  macos:
    if: ${{ github.ref_type != 'tag' }} # A release tests each Mac archive on its own.
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install 1.95.0 --profile minimal --component clippy,rustfmt && rustup default 1.95.0
      - run: brew install bash fish
      - run: scripts/test ${SCOPE:+"$SCOPE"}
