name: test

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # The README's two commands, on a machine that has only Node. macos-14 is arm64, and macos-15-intel is x64.
  fresh-machine:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-14, macos-15-intel, windows-2022]
        node: [20, 24]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      - run: npm ci
      # With the backend named, a native library that fails its self-check fails the job.
      - run: npx mnist-train --epochs 3 --quick --backend native
      - run: npm test
        env:
          # Suites that need an outside tool skip here. The next job runs them, and fails if one skips.
          CI: ""

  # The tools are Debian's and conda-forge's. Once a week, this job also runs the long suites.
  all-tools:
    runs-on: ubuntu-24.04
    container: node:20-trixie
    timeout-minutes: 120
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run
      - if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
        run: |
          # shellcheck source=/dev/null
          . .ci/long-tools.sh
          npm run test:long
