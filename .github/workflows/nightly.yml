name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  plan:
    runs-on: ubuntu-24.04
    outputs:
      cpu: ${{ steps.plan.outputs.cpu }}
      cuda: ${{ steps.plan.outputs.cuda }}
      newest: ${{ steps.plan.outputs.newest }}
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/set-up
      - id: plan
        run: python .ci/nightly_plan.py >> "$GITHUB_OUTPUT"

  # As many shards as stacks: each job gets one stack, and the report can tell if one is lost.
  cpu:
    needs: plan
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.cpu) }}
    name: ${{ matrix.stack }} on cpu
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/set-up
      - run: rlharness smoke --all --shard "$SHARD" --out results
        env:
          SHARD: ${{ matrix.shard }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: shard-cpu-${{ matrix.stack }}
          path: results

  cuda:
    needs: plan
    if: vars.GPU_RUNNER != ''
    runs-on: ${{ vars.GPU_RUNNER }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.cuda) }}
    name: ${{ matrix.stack }} on cuda
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/set-up
      - run: rlharness smoke --all --device cuda --shard "$SHARD" --out results
        env:
          SHARD: ${{ matrix.shard }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: shard-cuda-${{ matrix.stack }}
          path: results

  # It warns of tomorrow's breaks, so its failure does not fail the night.
  canary:
    needs: plan
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    continue-on-error: true
    env:
      STACK: ${{ needs.plan.outputs.newest }}
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/set-up
      - run: rlharness lock "$STACK" --upgrade
      - run: rlharness smoke --stack "$STACK" --out results
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: canary
          path: results

  report:
    needs: [cpu, cuda, canary]
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/set-up
      - uses: actions/download-artifact@v4
        with:
          path: night
      - run: rlharness report night/shard-* --against reports/results.json --out site
      - if: ${{ !cancelled() }}
        continue-on-error: true
        run: rlharness report night/canary --against site/results.json --out site/canary
      - if: ${{ !cancelled() }}
        run: find site -name report.md -exec cat {} + >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-pages-artifact@v3
        with:
          path: site

  publish:
    needs: report
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - id: pages
        uses: actions/deploy-pages@v4
