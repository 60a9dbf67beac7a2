version: "2"
run:
  build-tags: [keda, shops, slow]
linters:
  default: standard
  enable:
    - copyloopvar
    - durationcheck
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        # Stopping a child on the way out leaves nothing to do about an error.
        - (*seawall/internal/app/proc.Process).Stop
    nolintlint: {require-explanation: true, require-specific: true}
  exclusions:
    generated: strict
    presets: [std-error-handling]
    rules:
      # A test's origin cannot act on a failed write. The test sees the result.
      - path: _test\.go
        linters: [errcheck]
        text: Write|Copy|Read
      # cgo writes 0 == 0 into each call that passes the address of a variable.
      - path: cmd/libseawall/
        text: dupSubExpr
      # Speed does not matter in building a test's input.
      - path: _test\.go
        text: stringsbuilder
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
