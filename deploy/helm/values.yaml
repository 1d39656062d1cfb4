# The defaults run one node with its private Redis and SQLite archive on a volume. See docs/kubernetes.md.

image:
  # No image is published. Build the Dockerfile and push it to your registry.
  repository: recapito
  tag: "" # the chart's appVersion
  digest: "" # sha256:..., which replaces the tag
  pullPolicy: IfNotPresent
imagePullSecrets: []

# More than 1 requires redis-url, in secrets or flags.
replicaCount: 1

# Flags of `recapito serve`, without the dashes. A list repeats the flag.
flags: {}
#  public-url: https://hooks.example.com
#  retention: 90d

# Flags whose values are in existing Secrets. `key` defaults to the flag's name.
secrets: {}
#  encryption-key: {name: recapito-keys}
#  archive-url: {name: postgres-app, key: uri}

listen:
  host: "" # all interfaces, IPv4 and IPv6
  port: 8470

# The data directory. With redis-url it holds nothing, and no claim is created.
persistence:
  existingClaim: ""
  storageClass: "" # the cluster's default
  size: 20Gi
  accessMode: ReadWriteOnce
  mountPath: /var/lib/recapito

# The private Redis gets a quarter of the memory limit, unless flags.memory is set.
resources:
  requests: {cpu: 500m, memory: 2Gi}
  limits: {memory: 2Gi}

service:
  type: ClusterIP
  port: 8470
  annotations: {}

ingress:
  enabled: false
  className: ""
  annotations: {}
  host: ""
  paths: [/] # [/portal] exposes only the customer portal
  tlsSecretName: ""

# Created if replicaCount is above 1. For a single node it would either do nothing or block every drain.
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

serviceMonitor:
  enabled: false
  # The Secret with an API key that has the metrics role.
  apiKeySecret: {name: "", key: api-key}
  interval: 30s
  labels: {}

# The port opens after Redis has loaded its data and the store is migrated.
startupTimeoutSeconds: 600
# A shutdown takes at most about 25 seconds.
terminationGracePeriodSeconds: 40

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

serviceAccountName: ""
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
