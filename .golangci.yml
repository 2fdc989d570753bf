version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
formatters:
  enable:
    - gci
    - gofmt
  settings:
    gci:
      sections: [standard, default, prefix(github.com/queuety-pool/queuety-pool)]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
