name: Weekly

on:
  schedule:
    - cron: "43 4 * * 0"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # Each rule's failing and passing pair is installed and run again. A disproved rule fails the job.
  rules:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/set-up
      - run: pip install --quiet nox
      - run: nox -s rules

  # The trainings of up to an hour, which must pass, and their controls, which must not learn.
  long:
    runs-on: ubuntu-24.04
    timeout-minutes: 150
    strategy:
      fail-fast: false
      matrix:
        include:
          - { flags: "--seed=0", wanted: '[null, true]' }
          - { flags: "--control=frozen", wanted: '["no-learning", false]' }
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/set-up
      - run: >-
          rlharness smoke --tier long "$FLAGS" --json --out results
          | jq -en --argjson wanted "$WANTED"
          'input.cells | all([.reason, .return_after > .threshold] == $wanted)'
        timeout-minutes: 140
        env:
          FLAGS: ${{ matrix.flags }}
          WANTED: ${{ matrix.wanted }}
      - if: ${{ always() }}
        uses: actions/upload-artifact@v6
        with:
          name: long-${{ strategy.job-index }}
          path: results
          overwrite: true

  long-report:
    needs: long
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/set-up
      - uses: actions/download-artifact@v7
        with:
          pattern: long-*
          path: runs
      - run: rlharness report runs --out site
      - if: ${{ !cancelled() }}
        run: cat site/report.md >> "$GITHUB_STEP_SUMMARY"
