# The OCM component. `make release` fills in the variables. See `spr guide releasing`.
components:
  - name: example.com/scaffold
    version: "${VERSION}"
    provider:
      name: scaffold
    sources:
      - name: scaffold
        type: blob
        version: "${VERSION}"
        access:
          type: gitHub
          repoUrl: "${SOURCE}"
          commit: "${COMMIT}"
    resources:
      - name: scaffold-image
        type: ociImage
        version: "${VERSION}"
        access:
          type: ociArtifact
          imageReference: "${IMAGE}"
