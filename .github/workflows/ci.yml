name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    container:
      image: python:3.11-bookworm
      # Some tests mount file systems of their own.
      options: --privileged
    steps:
      - uses: actions/checkout@v4
        with:
          # The upgrade tests install the last release from its commit.
          fetch-depth: 0
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: git config --global --add safe.directory "$PWD"
      - run: .ci/run
