# This workflow has not run yet. `.ci/run` is what the project is tested with.
name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  everything:
    name: lint and all tests
    runs-on: ubuntu-latest
    # Debian has the browser and the Clang that `.ci/run` installs.
    container: python:3.11-bookworm
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - run: .ci/run

  platforms:
    name: ${{ matrix.os }}, ${{ matrix.torch }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
        # The lowest that pyproject.toml allows, 2.11, and the newest.
        torch: ["torch==2.8.*", "torch==2.11.*", "torch"]
    env:
      OMP_WAIT_POLICY: PASSIVE
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install
        run: python -m pip install "${{ matrix.torch }}" -e ".[dev,codecs,collada,export,gym,play]"
      - name: Train, export and film the Go1
        shell: bash
        run: |
          gpusim train task=go1_flat out=runs/go1
          gpusim export run=runs/go1
          gpusim play run=runs/go1 seconds=1
      # The other tests use Linux's signals, sockets and /proc, or further extras.
      - name: Test the kernels, the env, the learner and the stored runs
        env:
          PYTHONUTF8: "1"
        run: >
          python -m pytest -n 2 --dist loadfile -m "not learning"
          tests/codegen tests/tracing tests/physics tests/terrain tests/tasks
          tests/env/test_fused_step.py tests/learn/test_fused.py tests/test_released_runs.py
