name: Advisories
on:
  schedule:
    - cron: "17 5 * * *"
  pull_request:
    paths: [Cargo.lock]
permissions:
  contents: read
jobs:
  audit:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - run: cargo install --locked cargo-audit
      - run: cargo audit
