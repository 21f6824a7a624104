version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - ginkgolinter
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - unconvert
    - unparam
  settings:
    staticcheck:
      dot-import-whitelist:
        - github.com/onsi/ginkgo/v2
        - github.com/onsi/gomega
  exclusions:
    presets:
      - std-error-handling
    rules:
      # obj.ID.String() says more than obj.String().
      - linters: [staticcheck]
        text: QF1008
formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/spr/spr
  exclusions:
    paths:
      # To a generated project, spr is a library like any other.
      - examples/[^/]+/api/
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
