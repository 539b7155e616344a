name: Test

on:
  pull_request:
  push:
    branches: [main]
  workflow_call:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  quick:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make lint unit runners

  kind:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Allow the kubelet as many watches as it has pods
        run: sudo sysctl fs.inotify.max_user_instances=1024 fs.inotify.max_user_watches=524288
      # The runner's user is not root, so kind is the only provider that can work.
      - name: Start the cluster
        run: |
          make setup
          .venv/bin/proofplane cluster up
      - run: make e2e
        env:
          PYTEST_ADDOPTS: -m "not own_node"
      - name: Show the cluster's last words
        if: failure()
        run: |
          eval "$(.venv/bin/proofplane cluster env)"
          kubectl get pods,proofplane --all-namespaces
          kubectl events --all-namespaces --types=Warning
          kubectl -n proofplane-system logs deployment/proofplane --all-containers --tail=500
