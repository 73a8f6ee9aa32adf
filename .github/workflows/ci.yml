name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  make:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        targets: [engines test, installs, lowest]
    env:
      HF_TEXTCLF_SKIP_NOTHING: "1"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: "17"
      # The runner comes with Chromium, ChromeDriver, Node.js and curl.
      - run: make ${{ matrix.targets }}
