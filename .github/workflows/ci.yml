name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # The API checks compare with the commit of release 1.0.
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      # As root, since tests make their own namespaces, mounts and huge page pools.
      - run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" .ci/run
