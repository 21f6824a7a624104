# A version tag publishes the image and the OCM component. See `spr guide releasing`.
name: Release
on:
  push:
    tags:
      - v[0-9]+.[0-9]+.[0-9]+
      - v[0-9]+.[0-9]+.[0-9]+-rc.[0-9]+

permissions:
  contents: read

jobs:
  check:
    uses: ./.github/workflows/ci.yml

  publish:
    needs: check
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
      packages: write
    env:
      HOST: ghcr.io
      # From open-component-model/ocm. Its successor has other flags.
      OCM_VERSION: 0.48.0
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-go@b7ad1dad31e06c5925ef5d2fc7ad053ef454303e # v7.0.0
        with:
          go-version: "1.26"
          check-latest: true
          cache: false
      # Only a Dockerfile that you have edited needs this.
      - uses: docker/setup-buildx-action@bb05f3f5519dd87d3ba754cc423b652a5edd6d2c # v4
      - name: Install ocm and log in
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh release download "v$OCM_VERSION" --repo open-component-model/ocm --pattern "ocm-$OCM_VERSION-linux-amd64.tar.gz" --output "$RUNNER_TEMP/ocm.tar.gz"
          sudo tar -xzf "$RUNNER_TEMP/ocm.tar.gz" -C /usr/local/bin ocm
          docker login "$HOST" --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
      - run: make release VERSION="$GITHUB_REF_NAME" REGISTRY="$HOST/${GITHUB_REPOSITORY_OWNER,,}" SOURCE="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
