# The source of charts/proofplane/values.schema.json. `make generate` adds defaultProfile and closes every object.
type: object
required: [image, sandboxNamespaces, git, signing]
properties:
  global: {type: object}
  image:
    type: object
    required: [repository]
    properties:
      repository: {type: string, minLength: 1}
      tag: {type: string}
      digest: {type: string, pattern: "^(sha256:[0-9a-f]{64})?$"}
      pullPolicy: {enum: [Always, IfNotPresent, Never]}
  imagePullSecrets: &names
    type: array
    uniqueItems: true
    items: {type: string, pattern: "^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"}
  sandboxNamespaces: {<<: *names, minItems: 1}
  replicas: {type: integer, minimum: 1, maximum: 5}
  concurrency:
    type: object
    properties:
      sandboxes: {type: integer, minimum: 1}
      perNamespace: {type: integer, minimum: 0}
      namespaces: {type: object, additionalProperties: {type: integer, minimum: 1}}
      starting: {type: integer, minimum: 0}
      reservedPercent: {type: integer, minimum: 0, maximum: 40}
  git:
    type: object
    properties:
      allowedProtocols: {type: array, items: {enum: [https, ssh, http, git]}}
      allowedHosts: {type: array, items: {type: string, minLength: 1}}
      pollSeconds: {type: integer, minimum: 1}
      cacheSize: {type: string, pattern: "^[0-9]+(Mi|Gi)$"}
      namespacePercent: {type: integer, minimum: 1, maximum: 100}
      resources: {type: object}
  signing:
    type: object
    properties:
      existingSecret: {type: string}
      generation: {type: integer, minimum: 1, maximum: 99999}
      revokedKeys: {type: array, items: {type: string, pattern: "^[0-9a-f]{64}$"}}
  capabilities:
    type: object
    properties:
      epoch: {type: integer, minimum: 1, maximum: 99999}
      tlsSecret: {type: string}
  networkPolicy:
    type: object
    properties:
      enabled: {type: boolean}
      apiServer: {type: array, items: {type: object}}
      metrics: {type: array, items: {type: object}}
      consumers: {type: array, items: {type: object}}
  notifications:
    type: object
    properties:
      webhookSecret: {type: string}
      proxy: {type: string}
  proxy:
    type: object
    properties:
      http: {type: string}
      https: {type: string}
      noProxy: {type: string}
  caBundle:
    type: object
    properties:
      configMap: {type: string}
      key: {type: string, minLength: 1}
  retention:
    type: object
    properties:
      enabled: {type: boolean}
      schedule: {type: string, minLength: 1}
      olderThan: {type: string, pattern: "^[0-9]{1,5}[smhd]$"}
      prune: {type: boolean}
      namespaces: {type: array, uniqueItems: true, items: {type: string, pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"}}
      s3:
        type: object
        properties:
          url: {type: string, pattern: "^(s3://[^/]+.*)?$"}
          endpoint: {type: string, pattern: "^(https?://.+)?$"}
          region: {type: string}
          credentialsSecret: {type: string}
      persistentVolumeClaim: {type: string}
      publicKeys: {type: array, items: {type: string, pattern: "BEGIN PUBLIC KEY"}}
      serviceAccountAnnotations: {type: object, additionalProperties: {type: string}}
      resources: {type: object}
  logLevel: {enum: [debug, info, warning, error]}
  resources: {type: object}
  nodeSelector: {type: object}
  tolerations: {type: array}
  affinity: {type: object}
  priorityClassName: {type: string}
  podAnnotations: {type: object}
  monitoring:
    type: object
    properties:
      serviceMonitor:
        type: object
        properties:
          enabled: {type: boolean}
          labels: &strings {type: object, additionalProperties: {type: string}}
          interval: {type: string, pattern: "^[1-9][0-9]*[sm]$"}
      rules:
        type: object
        properties:
          enabled: {type: boolean}
          labels: *strings
      dashboard:
        type: object
        properties:
          enabled: {type: boolean}
          labels: *strings
          annotations: *strings
          namespace: {type: string, pattern: "^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$"}
