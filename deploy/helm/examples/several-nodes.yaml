# Three nodes on an external Redis and PostgreSQL. docs/kubernetes.md shows how to create the Secrets.
replicaCount: 3

flags:
  public-url: https://hooks.example.com
  retention: 90d

secrets:
  api-key: {name: recapito}
  encryption-key: {name: recapito}
  redis-url: {name: recapito}
  archive-url: {name: recapito}

resources:
  requests: {cpu: 500m, memory: 512Mi}
  limits: {memory: 1Gi}

ingress:
  enabled: true
  host: hooks.example.com
  tlsSecretName: recapito-tls
