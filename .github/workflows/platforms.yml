# The Rust tests and the C API's, on the real systems that `make test-cross` emulates or only links for.
name: Platforms

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: "Linux, aarch64", runner: ubuntu-24.04-arm }
          - { name: "macOS, arm64", runner: macos-15 }
          - { name: "Windows, x86-64, MSVC", runner: windows-2022 }
    steps:
      - uses: actions/checkout@v4
      - name: Let tests make their own namespaces
        if: runner.os == 'Linux'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Build and install
        run: |
          cmake -S . -B build/mapmoor -DCMAKE_INSTALL_LIBDIR=lib
          cmake --build build/mapmoor --config Release
          cmake --install build/mapmoor --config Release --prefix build/prefix
      - name: Let programs find the DLL
        if: runner.os == 'Windows'
        run: cygpath --windows --absolute build/prefix/bin >>"$GITHUB_PATH"
      - name: C and C++ tests
        run: |
          cmake -S c_tests -B build/c_tests -Dmapmoor_ROOT="$GITHUB_WORKSPACE/build/prefix" -DONLY=api
          cmake --build build/c_tests --config Release --parallel
          ctest --test-dir build/c_tests -C Release --output-on-failure --no-tests=error
      - name: Rust tests
        if: ${{ !cancelled() }}
        run: cargo test --locked --no-fail-fast
