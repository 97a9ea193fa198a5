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
        # Each is tested under the shell that its users have. Rosetta runs the Intel Mac's.
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04, image: "rust:1.95-bullseye", shell: /bin/bash }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm, image: "rust:1.95-bullseye", shell: /bin/bash }
          - { target: aarch64-apple-darwin, runner: macos-15, image: "", shell: /bin/zsh }
          - { target: x86_64-apple-darwin, runner: macos-15, image: "", shell: /bin/zsh }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.image }}
    defaults:
      run:
        shell: bash
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install 1.95.0 --profile minimal --target "$TARGET" && rustup default 1.95.0
      - run: tar -xzf "$(scripts/package "$TARGET")" -C target --strip-components 1
      - name: The archive's program has the tag's version
        run: test "$(target/herdr-hibernate --version)" = "herdr-hibernate ${GITHUB_REF_NAME#v}"
      - name: It passes the self-test over the stand-in
        env:
          PANE_SHELL: ${{ matrix.shell }}
        run: |
          cargo build --locked -p hibernate-tests --bin herdr-stand-in
          export HERDR_BIN_PATH=$PWD/target/debug/herdr-stand-in SHELL=$PANE_SHELL
          STAND_IN_VERSION=0.9.5 target/herdr-hibernate doctor --self-test
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: target/archives/*.tar.gz
  publish:
    # Each archive that passed is published. On a platform with none, `plugin install` builds from source.
    needs: [test, build]
    if: ${{ !cancelled() && needs.test.result == 'success' }}
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
      - run: sha256sum -- *.tar.gz > SHA256SUMS
      - name: The notes are the changelog's first section
        run: awk '/^## / { count++; next } count == 1' CHANGELOG.md > notes.md
      - run: gh release create "$GITHUB_REF_NAME" --notes-file notes.md -- *.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
