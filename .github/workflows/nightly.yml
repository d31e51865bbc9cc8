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
      long: ${{ steps.plan.outputs.long }}
      seeds: ${{ steps.plan.outputs.seeds }}
      newest: ${{ steps.plan.outputs.newest }}
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/set-up
      - id: plan
        run: python .ci/nightly_plan.py >> "$GITHUB_OUTPUT"

  # As many shards as stacks: each job gets one stack, and the report can tell if one is lost.
  # A step's time runs out before its job's, which leaves time to upload the logs.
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
      - uses: actions/checkout@v5
      - uses: ./.github/actions/set-up
      - run: rlharness smoke --all --shard "$SHARD" --out results
        timeout-minutes: 50
        env:
          SHARD: ${{ matrix.shard }}
      - if: ${{ always() }}
        uses: actions/upload-artifact@v6
        with:
          name: shard-cpu-${{ matrix.stack }}
          path: results
          overwrite: true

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
      - uses: actions/checkout@v5
      - uses: ./.github/actions/set-up
      - run: rlharness smoke --all --device cuda --shard "$SHARD" --out results
        timeout-minutes: 50
        env:
          SHARD: ${{ matrix.shard }}
      - if: ${{ always() }}
        uses: actions/upload-artifact@v6
        with:
          name: shard-cuda-${{ matrix.stack }}
          path: results
          overwrite: true

  # One lock a job, since each takes up to half of a runner's disk. It names its stack and no
  # shard, so that it cannot stand in for a lost shard of the real runs.
  cuda-dry-run:
    needs: plan
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.cuda) }}
    name: ${{ matrix.stack }}, dry run on cuda
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/set-up
      - run: rlharness smoke --stack "$STACK" --device cuda --dry-run --out results
        timeout-minutes: 80
        env:
          STACK: ${{ matrix.stack }}
      - if: ${{ always() }}
        uses: actions/upload-artifact@v6
        with:
          name: shard-dry-run-${{ matrix.stack }}
          path: results
          overwrite: true

  # One long training a night, and its control. That must exit with 1, and the report says why it did.
  long:
    needs: plan
    runs-on: ubuntu-24.04
    timeout-minutes: 150
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.long) }}
    name: ${{ matrix.smoke }} ${{ matrix.control }}
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/set-up
      - run: >-
          rlharness smoke "$SMOKE" --stack "$STACK" ${CONTROL:+--control "$CONTROL"} --out results
          || [ "$?,$CONTROL" = 1,frozen ]
        timeout-minutes: 140
        env:
          STACK: ${{ matrix.stack }}
          SMOKE: ${{ matrix.smoke }}
          CONTROL: ${{ matrix.control }}
      - if: ${{ always() }}
        uses: actions/upload-artifact@v6
        with:
          name: shard-long-${{ strategy.job-index }}
          path: results
          overwrite: true

  # A few of the committed seed tables each night.
  seeds:
    needs: plan
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.seeds) }}
    name: ${{ matrix.smoke }} on ${{ matrix.seeds }} seeds
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/set-up
      - run: rlharness seeds "$SMOKE" --stack "$STACK" --seeds "$SEEDS" --out results
        timeout-minutes: 170
        env:
          STACK: ${{ matrix.stack }}
          SMOKE: ${{ matrix.smoke }}
          SEEDS: ${{ matrix.seeds }}
      - if: ${{ always() }}
        uses: actions/upload-artifact@v6
        with:
          name: shard-seeds-${{ strategy.job-index }}
          path: results
          overwrite: true

  # Some pairs are known to fail, and the report shows them, so exit code 1 does not fail the night.
  checkpoints:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        smoke: [plain_jax/qrdqn, plain_jax/qdagger, flax_jax/qrdqn, rllib/apex]
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/set-up
      - run: rlharness checkpoints "$SMOKE" --all --out results || [ $? = 1 ]
        timeout-minutes: 50
        env:
          SMOKE: ${{ matrix.smoke }}
      - if: ${{ always() }}
        uses: actions/upload-artifact@v6
        with:
          name: shard-checkpoints-${{ strategy.job-index }}
          path: results
          overwrite: true

  macos:
    runs-on: macos-15
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/set-up
      - run: |
          rlharness smoke --out results
          rlharness env qrdqn "$RUNNER_TEMP/env" && "$RUNNER_TEMP/env/bin/python" -c "import jax"
          rlharness doctor --python "$RUNNER_TEMP/env" < /dev/null
          rlharness solve dm-haiku optax --out "$RUNNER_TEMP/solved"
        timeout-minutes: 30
      - if: ${{ always() }}
        uses: actions/upload-artifact@v6
        with:
          name: macos
          path: results
          overwrite: true

  withdrawn-files:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/set-up
      - run: "rlharness lock --check --online 2>&1 | sed 's/^warning: /::warning::/'"
        shell: bash

  # It warns of tomorrow's breaks, so its failure does not fail the night.
  canary:
    needs: plan
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    continue-on-error: true
    env:
      STACK: ${{ needs.plan.outputs.newest }}
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/set-up
      - run: mkdir canary && python .ci/canary_matrix.py "$STACK" > canary/matrix.toml
      # It has no lock yet, so the smoke resolves one from today's releases.
      - run: rlharness smoke --all --matrix canary/matrix.toml --out canary/results
        timeout-minutes: 50
      - if: ${{ always() }}
        uses: actions/upload-artifact@v6
        with:
          name: canary
          path: canary
          overwrite: true

  # It measures each new release. To keep the work, unpack its artifacts in a checkout and commit.
  atlas:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/set-up
      # Last night's evidence, so that it goes on from there until a commit changes atlas/.
      - uses: actions/cache@v5
        with:
          path: |
            atlas/fingerprints
            atlas/releases
            atlas/squares
          key: atlas-${{ matrix.shard }}-${{ hashFiles('atlas/**') }}-${{ github.run_id }}
          restore-keys: atlas-${{ matrix.shard }}-${{ hashFiles('atlas/**') }}-
      - run: |
          rlharness atlas measure --shard "$SHARD/4" --budget 28 --cache-limit 8 >> "$GITHUB_STEP_SUMMARY"
          rlharness atlas measure --fingerprints --shard "$SHARD/4" --budget 12 --cache-limit 8 >> "$GITHUB_STEP_SUMMARY"
        timeout-minutes: 55
        env:
          SHARD: ${{ matrix.shard }}
      # Only what this shard changed, so that the four can be unpacked over one another.
      - if: ${{ always() }}
        run: mkdir changed && git ls-files -z --modified --others atlas | xargs -0r cp --parents -t changed
      - if: ${{ always() }}
        uses: actions/upload-artifact@v6
        with:
          name: atlas-${{ matrix.shard }}
          path: changed
          if-no-files-found: ignore
          overwrite: true

  report:
    needs: [cpu, cuda, cuda-dry-run, long, seeds, checkpoints, canary]
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    outputs:
      artifact: ${{ steps.artifact.outputs.name }}
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/set-up
      - uses: actions/download-artifact@v7
        with:
          pattern: shard-*
          path: shards
      - uses: actions/download-artifact@v7
        continue-on-error: true
        with:
          name: canary
          path: canary
      - run: rlharness report shards --against reports/results.json --out site
      - if: ${{ !cancelled() }}
        continue-on-error: true
        run: rlharness report canary --against site/results.json --out site/canary
      - if: ${{ !cancelled() }}
        run: find site -name report.md -exec cat {} + >> "$GITHUB_STEP_SUMMARY"
      # Artifacts outlive a re-run, and Pages refuses two of one name. The name is an output
      # because `publish` may be run again by itself, in a later attempt.
      - if: ${{ !cancelled() }}
        id: artifact
        run: echo "name=github-pages-$GITHUB_RUN_ATTEMPT" >> "$GITHUB_OUTPUT"
      - if: ${{ !cancelled() }}
        uses: actions/upload-pages-artifact@v5
        with:
          name: ${{ steps.artifact.outputs.name }}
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
        uses: actions/deploy-pages@v5
        with:
          artifact_name: ${{ needs.report.outputs.artifact }}
