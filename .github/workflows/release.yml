name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  test:
    uses: ./.github/workflows/ci.yml
  build:
    strategy:
      fail-fast: false
      matrix:
        # An archive needs a glibc as new as the one that built it, so Linux builds in an older image.
        include:
          - { runner: ubuntu-24.04, image: "rust:1.95-bullseye" }
          - { runner: ubuntu-24.04-arm, image: "rust:1.95-bullseye" }
          - { runner: macos-15, image: "" }
          - { runner: macos-15-intel, image: "" }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.image }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install 1.95.0 --profile minimal && rustup default 1.95.0
      - run: tar -xzf "$(scripts/package)" -C target --strip-components 1
      - name: The archive's program has the tag's version
        run: test "$(target/herdr-hibernate --version)" = "herdr-hibernate ${GITHUB_REF_NAME#v}"
      - name: It passes the self-test over the stand-in
        run: |
          cargo build --locked -p hibernate-tests --bin herdr-stand-in
          export HERDR_BIN_PATH=$PWD/target/debug/herdr-stand-in SHELL=/bin/bash
          STAND_IN_VERSION=0.9.5 target/herdr-hibernate doctor --self-test
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.runner }}
          path: target/archives/*.tar.gz
  publish:
    needs: [test, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
      - run: sha256sum -- *.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes -- *.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
