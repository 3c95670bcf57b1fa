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
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    # These images are Debian, whose Chromium is an ordinary package.
    container: python:${{ matrix.python }}
    steps:
      - uses: actions/checkout@v4
      - run: bash .ci/run
