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
