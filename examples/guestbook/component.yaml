# The OCM component. `make release` fills in the variables. See `spr guide releasing`.
components:
  - name: example.com/guestbook
    version: "${VERSION}"
    provider:
      name: guestbook
    sources:
      - name: guestbook
        type: blob
        version: "${VERSION}"
        access:
          type: gitHub
          repoUrl: "${SOURCE}"
          commit: "${COMMIT}"
    resources:
      - name: guestbook-image
        type: ociImage
        version: "${VERSION}"
        access:
          type: ociArtifact
          imageReference: "${IMAGE}"
