name: Mac

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  published-weights:
    runs-on: macos-15
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
          cache: pip
          cache-dependency-path: requirements.lock
      - name: Compare with upstream laya
        shell: bash
        run: make verify | tee verify.txt
      # A runner's GPU is virtual, so these figures say little about a real Mac.
      - name: Measure MPS, MLX and the CPU
        if: ${{ !cancelled() }}
        run: >-
          .venv/bin/laya-sidecar bench --checkpoint english --seconds 40 --samples 100
          --json bench.json --html bench.html
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: mac-report
          path: |
            verify.txt
            bench.json
            bench.html
