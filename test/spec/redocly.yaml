extends: [recommended-strict] # warnings fail too
telemetry: off
apis:
  recapito:
    root: ../../openapi.yaml
    x-openapi-ts: {output: recapito.d.ts}
rules:
  info-license: off # the document has no licence apart from the project's
