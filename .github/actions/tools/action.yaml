name: tools
description: What the tests expect of a Debian machine
runs:
  using: composite
  steps:
    - uses: mamba-org/setup-micromamba@v2
      with:
        init-shell: none
    # The tests run as root, and PostgreSQL as nobody, who could not reach a copy in root's home.
    - run: |
        apt-get update -qq
        apt-get install -qq --no-install-recommends postgresql
        git config --global --add safe.directory "$GITHUB_WORKSPACE"
      shell: bash
