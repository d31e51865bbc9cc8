name: Pull request

on: pull_request

permissions:
  contents: read

concurrency:
  group: pull-request-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/set-up
      - run: .ci/run

  touched-cells:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        shard: [1/3, 2/3, 3/3]
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2  # the merge, and the branch that it merges into
      - uses: ./.github/actions/set-up
      - run: rlharness smoke --all --since HEAD^1 --shard "$SHARD" --out results
        env:
          SHARD: ${{ matrix.shard }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ strategy.job-index }}
          path: results

  report:
    needs: touched-cells
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/set-up
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: shards
      - run: rlharness report shards --out site
      - if: ${{ !cancelled() }}
        run: cat site/report.md >> "$GITHUB_STEP_SUMMARY"
