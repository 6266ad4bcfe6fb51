name: Test and bundle

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - name: Allow the tests their namespaces
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
      - run: .ci/run
      - run: scripts/package
      - uses: actions/upload-artifact@v4
        with:
          name: linux
          path: target/release/bundle

  # The end-to-end tests need Linux's namespaces, so these systems run the crates' own tests.
  others:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: macos, runner: macos-15, bundle: dmg }
          - { name: windows, runner: windows-2025, bundle: nsis }
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: cargo test --locked --workspace --exclude trueidle-tests
      - run: cargo build --locked --release --package trueidle
      - run: npx --yes @tauri-apps/cli@2.13.1 build --config src-tauri/packaging/${{ matrix.name }}.json
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: target/release/bundle/${{ matrix.bundle }}
