name: CI
on:
  pull_request:
  push:
    branches: [main]
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.part }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        part: [generated, lint, test-provider, test-e2e, test-rest, race, arm64]
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-go@b7ad1dad31e06c5925ef5d2fc7ad053ef454303e # v7.0.0
        with:
          go-version: "1.26"
          check-latest: true
          # The jobs compile with different flags, and this cache would keep only the work of the first to finish.
          cache: false
      # Without micromamba there is no helm and no kube-controller-manager, and the specs that need them would be skipped.
      - name: Install micromamba
        run: |
          "$CONDA/bin/conda" create --yes --quiet --prefix "$RUNNER_TEMP/micromamba" --override-channels --channel conda-forge micromamba
          mkdir "$RUNNER_TEMP/bin"
          ln -s "$RUNNER_TEMP/micromamba/bin/micromamba" "$RUNNER_TEMP/bin"
          echo "$RUNNER_TEMP/bin" >>"$GITHUB_PATH"
      - run: .ci/run "$PART"
        env:
          PART: ${{ matrix.part }}

  # GitHub's own runners cannot run the node, because it needs cgroup v1. This job shows as skipped until the
  # repository variable PODS_RUNNER names a runner with cgroup v1, root and micromamba. It fails if no pod can
  # run there. It does not run for pull requests, since their code would run as root.
  pods:
    name: test-pods
    if: vars.PODS_RUNNER != '' && github.event_name == 'push'
    runs-on: ${{ vars.PODS_RUNNER }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-go@b7ad1dad31e06c5925ef5d2fc7ad053ef454303e # v7.0.0
        with:
          go-version: "1.26"
          check-latest: true
          cache: false
      - run: .ci/run test-pods

  release:
    # A skipped job for the pods does not stop a release, but a failed one does.
    if: ${{ github.ref_type == 'tag' && !failure() && !cancelled() }}
    needs: [check, pods]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-go@b7ad1dad31e06c5925ef5d2fc7ad053ef454303e # v7.0.0
        with:
          go-version: "1.26"
          check-latest: true
          cache: false
      # `go install` stamps nothing, so the source has to name the tag's version.
      - run: grep -F "Version = \"$GITHUB_REF_NAME\"" cmd/spr/internal/project/version.go
      - run: make dist
      - run: gh release create "$GITHUB_REF_NAME" --generate-notes dist/*
        env:
          GH_TOKEN: ${{ github.token }}
