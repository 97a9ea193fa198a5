name: Agents
on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  conformance:
    strategy:
      fail-fast: false
      matrix:
        agent: [claude, codex, copilot, gemini, grok, hermes, kilo, kimi, omp, opencode, pi, qwen]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 22 # herdr 0.8.2 does not detect Kilo or Gemini under Node 24.
      - run: rustup toolchain install 1.95.0 --profile minimal && rustup default 1.95.0
      - name: Download herdr
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh release download v0.8.2 --repo herdrdev/herdr --pattern herdr-linux-x86_64 --output "$RUNNER_TEMP/herdr"
          chmod +x "$RUNNER_TEMP/herdr"
      - run: npm install --prefix "$RUNNER_TEMP/agents" @anthropic-ai/claude-code @openai/codex opencode-ai
      - env:
          AGENT: ${{ matrix.agent }}
          HERDR_BIN: ${{ runner.temp }}/herdr
          AGENT_MODULES: ${{ runner.temp }}/agents/node_modules
        run: cargo run --locked -p hibernate-tests --bin conformance -- "$AGENT@latest"
      - if: ${{ failure() }}
        uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.agent }}
          path: target/debug/failed-*.json
