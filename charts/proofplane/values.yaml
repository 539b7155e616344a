image:
  # Build sandboxes/images/operator/Containerfile and push it where your nodes can pull from.
  repository: localhost/proofplane/operator
  tag: "" # The chart's appVersion by default.
  digest: "" # Takes the place of the tag.
  pullPolicy: IfNotPresent

# Names of pull Secrets. The isolation probe runs the operator's image, so copy them to the sandbox namespaces too.
imagePullSecrets: []

# Created and deleted by the chart, so name none that exists. Each gets the restricted Pod Security level and a
# default-deny NetworkPolicy.
# The operator has rights over Jobs and pods only here. Give tenants none.
sandboxNamespaces: [proofplane-sandboxes]

# One leads, and the others stand by to take its Lease.
replicas: 2

# Sandboxes at once; a ProofRun takes two. Work beyond these waits, and makes no pods. See docs/capacity.md.
concurrency:
  sandboxes: 50
  perNamespace: 0 # No limit of its own.
  namespaces: {} # Limits of single namespaces, such as {farm: 20}.
  # Of each limit, this share is kept for Runbooks and EarnedTools, and as much again from runs of Low priority.
  reservedPercent: 10
  # Runs of Low priority start no sandbox while so many are starting. About one for each core; 0 for no limit.
  starting: 16

# The SandboxProfile named "default": any field of its spec. Its namespace is the first of sandboxNamespaces.
defaultProfile:
  create: true
  allowedNamespaces: [default]
  allowedImages: ["*"]

git:
  allowedProtocols: [https, ssh]
  # Globs. Add the port where it is not the protocol's own: git.example.com:8443.
  allowedHosts: [github.com, gitlab.com, bitbucket.org, codeberg.org]
  # How often each repository with a tracked ref is asked. A gate always asks at the moment of use.
  pollSeconds: 60
  # The least recently used mirrors are evicted to stay under it.
  cacheSize: 20Gi
  # The most of it that one namespace may hold. With a single tenant, 100.
  namespacePercent: 50
  resources:
    requests: {cpu: 50m, memory: 96Mi}
    limits: {memory: 2Gi}

# See docs/security.md.
signing:
  # A Secret with an ECDSA P-256 key under key.pem. Without one the operator makes a key on its first start, and
  # keeps it in a Secret that the chart does not manage, so no upgrade or re-rendering replaces it.
  existingSecret: ""
  # Raise it to have the operator make a new key. Earlier keys stay trusted.
  generation: 1
  # Fingerprints from `proofplane receipt key --list`. Their receipts stop opening gates, for good.
  revokedKeys: []

capabilities:
  # Change it after restoring etcd: that revokes every capability which the restore has brought back.
  epoch: 1
  # A kubernetes.io/tls Secret in this namespace for the redemption endpoint. Without one the operator makes its own.
  tlsSecret: ""

# Who may reach the operator, as NetworkPolicy peers. See docs/security.md.
networkPolicy:
  enabled: true
  apiServer: [] # The webhooks and uploads. Empty admits everyone, since its address differs from cluster to cluster.
  metrics: [] # Prometheus, once apiServer is set.
  consumers: [] # The redemption endpoint. Empty admits everyone.

notifications:
  # A Secret in this namespace with a Slack-compatible webhook under url. Approvals and escalations are announced there.
  webhookSecret: ""
  proxy: ""

# For git. Sandboxes get theirs from their profile's env and egress.
proxy:
  http: ""
  https: ""
  noProxy: ""

# A ConfigMap with the certificate authorities that git should trust.
caBundle:
  configMap: ""
  key: ca.crt

# A CronJob that exports receipts and prunes old runs. See docs/retention.md. Give s3.url or persistentVolumeClaim.
retention:
  enabled: false
  schedule: "17 3 * * *"
  olderThan: 30d
  prune: true # False only exports.
  namespaces: [] # All by default. With a list, it has rights only in those.
  s3:
    url: "" # s3://BUCKET/PREFIX
    endpoint: "" # Amazon's by default.
    region: ""
    # A Secret in this namespace with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Not needed with a workload identity.
    credentialsSecret: ""
  persistentVolumeClaim: "" # In this namespace.
  publicKeys: [] # As PEM. By default those that the operator publishes.
  serviceAccountAnnotations: {}
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 1Gi}

logLevel: info

resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 1Gi}

nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
podAnnotations: {}

# See docs/monitoring.md. The first two need the prometheus-operator's CRDs, and labels that your Prometheus selects.
monitoring:
  serviceMonitor:
    enabled: false
    labels: {}
    interval: 30s
  rules:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's sidecar. Its queries need the rules.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}
    annotations: {}
    namespace: "" # The release's by default.
