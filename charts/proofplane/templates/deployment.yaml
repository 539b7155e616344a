{{- $image := printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) }}
{{- if .Values.image.digest }}{{ $image = printf "%s@%s" .Values.image.repository .Values.image.digest }}{{ end }}
{{- $generation := .Values.signing.generation | default 1 | int }}
{{- $generated := ternary "proofplane-signing-key" (printf "proofplane-signing-key-%d" $generation) (eq $generation 1) }}
{{- $settings := dict
  "namespace" .Release.Namespace
  "image" $image
  "sandboxNamespaces" .Values.sandboxNamespaces
  "allowedProtocols" .Values.git.allowedProtocols
  "allowedHosts" .Values.git.allowedHosts
  "pollSeconds" .Values.git.pollSeconds
  "signingSecret" (.Values.signing.existingSecret | default $generated)
  "revokedKeys" (.Values.signing.revokedKeys | default list)
  "generateKey" (empty .Values.signing.existingSecret)
  "concurrency" .Values.concurrency
  "webhookSecret" .Values.notifications.webhookSecret
  "epoch" (toString .Values.capabilities.epoch)
  "gateSecret" .Values.capabilities.tlsSecret
  "proxy" .Values.notifications.proxy
  "logLevel" .Values.logLevel }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: proofplane
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "proofplane.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  {{- if gt (int .Values.replicas) 1 }}
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  {{- else }}
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels: {{- include "proofplane.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "proofplane.labels" . | nindent 8 }}
      annotations:
        {{- $own := dict "kubectl.kubernetes.io/default-container" "operator" "prometheus.io/scrape" "true" "prometheus.io/port" "8080" }}
        {{- mergeOverwrite $own .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: proofplane
      # The token is mounted by hand, so that the git container has none.
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      priorityClassName: {{ .Values.priorityClassName | quote }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "proofplane.selector" . | nindent 14 }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ . | quote }}
        {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: {{ $image | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [python3, -m, proofplane.app.main]
          env:
            - {name: PROOFPLANE_SETTINGS, value: {{ toJson $settings | quote }}}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            # Otherwise glibc keeps the memory of a large report after it is freed.
            - {name: MALLOC_MMAP_THRESHOLD_, value: "1048576"}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
          ports:
            - {name: http, containerPort: 8080}
            - {name: admission, containerPort: 8443}
            - {name: gate, containerPort: 8444}
            - {name: probe-open, containerPort: 8081}
            - {name: probe-closed, containerPort: 8082}
          startupProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 1, failureThreshold: 120}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 5, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 20, timeoutSeconds: 10}
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
            - {name: socket, mountPath: /run/proofplane, readOnly: true}
            - {name: spool, mountPath: /tmp}
        - name: git
          image: {{ $image | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [python3, -m, proofplane.app.git_service]
          env:
            - {name: LOG_LEVEL, value: {{ .Values.logLevel }}}
            - {name: CACHE_SIZE, value: {{ .Values.git.cacheSize }}}
            - {name: NAMESPACE_PERCENT, value: {{ .Values.git.namespacePercent | default 50 | quote }}}
            - {name: MEMORY_LIMIT, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: "1"}}}
            {{- range $name, $value := dict "http_proxy" .Values.proxy.http "https_proxy" .Values.proxy.https "no_proxy" .Values.proxy.noProxy }}
            {{- if $value }}
            - {name: {{ $name }}, value: {{ $value | quote }}}
            {{- end }}
            {{- end }}
            {{- if .Values.caBundle.configMap }}
            - {name: GIT_SSL_CAINFO, value: /etc/proofplane/ca.crt}
            {{- end }}
          startupProbe: {exec: {command: [test, -S, /run/proofplane/git.sock]}, periodSeconds: 1, failureThreshold: 120}
          resources: {{ toJson .Values.git.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: socket, mountPath: /run/proofplane}
            - {name: cache, mountPath: /var/cache/proofplane}
            - {name: git-scratch, mountPath: /tmp}
            {{- if .Values.caBundle.configMap }}
            - {name: ca, mountPath: /etc/proofplane, readOnly: true}
            {{- end }}
      volumes:
        - {name: socket, emptyDir: {medium: Memory, sizeLimit: 1Mi}}
        - {name: spool, emptyDir: {}}
        - {name: git-scratch, emptyDir: {medium: Memory}}
        - {name: cache, emptyDir: {sizeLimit: {{ .Values.git.cacheSize }}}}
        - name: token
          projected:
            sources:
              - serviceAccountToken: {path: token, expirationSeconds: 3607}
              - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
              - downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}
        {{- with .Values.caBundle.configMap }}
        - name: ca
          configMap: {name: {{ . | quote }}, items: [{key: {{ $.Values.caBundle.key | quote }}, path: ca.crt}]}
        {{- end }}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: proofplane
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "proofplane.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "proofplane.selector" . | nindent 6 }}
{{- end }}
