# Tests the code, and commits the built file for `herdr-hibernate @LOAD@ OWNER/REPO`.
name: Publish
on: push
permissions:
  contents: write
jobs:
  publish:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - run: rustup update stable && rustup target add wasm32-unknown-unknown
      - run: cargo test
      - run: cargo build --release --target wasm32-unknown-unknown
      - name: Commit the built file
        if: github.ref_type == 'tag' || github.ref_name == github.event.repository.default_branch
        run: |
          cp @BUILT@ @NAME@.wasm
          git add @NAME@.wasm
          git diff --cached --quiet && exit
          git -c user.name=github-actions -c user.email=github-actions@github.com commit --message "Build $GITHUB_SHA"
          # A tag moves to this commit, so that it fetches its own build.
          if [ "$GITHUB_REF_TYPE" = tag ]; then git push --force origin "HEAD:$GITHUB_REF"; else git push; fi
