name: Set up rlharness
description: Install this checkout, and let smokes have a network namespace.
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      with:
        python-version: "3.12"
    - run: pip install --quiet --editable .
      shell: bash
    # Ubuntu 24.04 forbids a user's namespaces to do anything. A runner of one's own is left alone.
    - if: runner.environment == 'github-hosted' && runner.os == 'Linux'
      run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      shell: bash
