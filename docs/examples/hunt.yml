# Hunts on the target in verify/ every night, with four seeds side by side, and merges the results.
name: hunt

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - name: Build resverify
        env:
          URL: ${{ vars.RESVERIFY_GIT }}
          REV: ${{ vars.RESVERIFY_REV }}
        run: |
          rustup toolchain install stable --profile minimal
          cargo +stable install --locked --root . --git "$URL" --rev "$REV" resverify

      - uses: actions/upload-artifact@v6
        with:
          name: program
          path: bin/resverify

  hunt:
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        share: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v5

      - uses: actions/download-artifact@v7
        with:
          name: program

      - name: Install resverify and the system
        run: |
          sudo install resverify /usr/local/bin/
          sudo apt-get update
          sudo apt-get install --yes redis-server

      # The job `merge` gives the verdict, so that a finding is reported once.
      - name: Hunt
        continue-on-error: true
        env:
          SEED: ${{ github.run_number }}${{ matrix.share }}
        run: resverify hunt -t ./verify --for 30m --keep-going --seed "$SEED" --dir hunt

      - uses: actions/upload-artifact@v6
        with:
          name: hunt-${{ matrix.share }}
          if-no-files-found: error
          path: |
            hunt
            !hunt/**/scratch-*/**

  merge:
    needs: hunt
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v7

      - name: Merge
        run: |
          sudo install program/resverify /usr/local/bin/
          resverify check hunt-* --error-exit 3
