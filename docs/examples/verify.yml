# Fails unless every value arrives at every layer of the target in verify/.
name: verify

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  verify:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5

      - name: Restore resverify
        id: cache
        uses: actions/cache@v5
        with:
          path: ~/.cargo/bin/resverify
          key: resverify-${{ runner.os }}-${{ runner.arch }}-${{ vars.RESVERIFY_REV }}

      - name: Build resverify
        if: steps.cache.outputs.cache-hit != 'true'
        env:
          URL: ${{ vars.RESVERIFY_GIT }}
          REV: ${{ vars.RESVERIFY_REV }}
        run: |
          rustup toolchain install stable --profile minimal
          cargo +stable install --locked --git "$URL" --rev "$REV" resverify

      - name: Install the system
        run: |
          sudo apt-get update
          sudo apt-get install --yes redis-server
          resverify doctor ./verify

      - name: Verify
        run: resverify -t ./verify -s all --dir reports --error-exit 3

      - name: Keep the reports
        if: always()
        uses: actions/upload-artifact@v6
        with:
          name: resverify
          path: |
            reports
            !reports/**/scratch-*/**
