version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - asciicheck
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exptostd
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - godox
    - intrange
    - makezero
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - predeclared
    - reassign
    - revive
    - tparallel
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
    - zerologlint
  settings:
    depguard:
      rules:
        cli:
          list-mode: lax
          files: ["${base-path}/internal/cli/**", "!$test"]
          deny:
            - {pkg: github.com/recapito/recapito/api, desc: "the CLI calls the server through package client"}
            - {pkg: github.com/recapito/recapito/internal/service, desc: "the CLI calls the server through package client"}
            - {pkg: github.com/recapito/recapito/store, desc: "the CLI calls the server through package client"}
        front-ends:
          list-mode: lax
          files: ["${base-path}/api/**", "${base-path}/internal/console/**", "!$test"]
          deny:
            - {pkg: github.com/recapito/recapito/store, desc: "front ends access storage through package service"}
            - {pkg: github.com/recapito/recapito/internal/server, desc: "package server wires the front ends together"}
        api:
          list-mode: lax
          files: ["${base-path}/api/**", "!$test"]
          deny:
            - {pkg: github.com/recapito/recapito/internal/console, desc: "package server mounts the console"}
        console:
          list-mode: lax
          files: ["${base-path}/internal/console/**", "!$test"]
          deny:
            - {pkg: github.com/recapito/recapito/api, desc: "the console calls package service directly"}
        core:
          list-mode: lax
          files: ["${base-path}/internal/service/**", "${base-path}/internal/auth/**", "${base-path}/dispatcher/**", "${base-path}/store/**", "!$test"]
          deny:
            - {pkg: github.com/recapito/recapito/api, desc: "front ends depend on the core packages, not the reverse"}
            - {pkg: github.com/recapito/recapito/internal/console, desc: "front ends depend on the core packages, not the reverse"}
            - {pkg: github.com/recapito/recapito/internal/cli, desc: "front ends depend on the core packages, not the reverse"}
            - {pkg: github.com/recapito/recapito/internal/server, desc: "front ends depend on the core packages, not the reverse"}
            - {pkg: github.com/recapito/recapito/internal/command, desc: "front ends depend on the core packages, not the reverse"}
        store:
          list-mode: lax
          files: ["${base-path}/store/**", "!$test"]
          deny:
            - {pkg: github.com/recapito/recapito/internal/service, desc: "the store is called by service and dispatcher, not the reverse"}
            - {pkg: github.com/recapito/recapito/dispatcher, desc: "the store is called by service and dispatcher, not the reverse"}
            - {pkg: github.com/recapito/recapito/internal/filter, desc: "the store does not evaluate CEL filters"}
            - {pkg: cel.dev/cel-go, desc: "the store does not evaluate CEL filters"}
            - {pkg: net/http, desc: "the store does not depend on HTTP"}
            - {pkg: github.com/spf13, desc: "the store does not depend on CLI flags"}
        public-packages:
          list-mode: lax
          files: ["${base-path}/client/**", "${base-path}/signer/**", "!$test"]
          allow:
            - github.com/recapito/recapito/client
            - github.com/recapito/recapito/signer
          deny:
            - {pkg: github.com/recapito/recapito, desc: "client and signer must not depend on the server"}
        production-code:
          list-mode: lax
          files: ["$all", "!$test", "!${base-path}/test/**"]
          deny:
            - {pkg: github.com/recapito/recapito/test/, desc: "only tests and test tools may import packages under test/"}
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling # Close, Flush and Print
    paths:
      - node_modules
    rules:
      - linters: [staticcheck] # Stored payloads are S2, so its successor cannot replace it.
        text: "SA1019: github.com/klauspost/compress/s2"
      - path: _test\.go
        linters: [bodyclose, gocognit, unparam]

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/recapito/recapito

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
