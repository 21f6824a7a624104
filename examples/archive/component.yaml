# The OCM component. `make release` fills in the variables. See `spr guide releasing`.
components:
  - name: example.com/archive
    version: "${VERSION}"
    provider:
      name: archive
    sources:
      - name: archive
        type: blob
        version: "${VERSION}"
        access:
          type: gitHub
          repoUrl: "${SOURCE}"
          commit: "${COMMIT}"
    resources:
      - name: archive-image
        type: ociImage
        version: "${VERSION}"
        access:
          type: ociArtifact
          imageReference: "${IMAGE}"
