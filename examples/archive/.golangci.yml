version: "2"
linters:
  default: standard
  enable:
    - errorlint
    - misspell
    - nilerr
formatters:
  enable:
    - gofmt
