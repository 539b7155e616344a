{{- $own := .Values.networkPolicy | default dict }}
{{- if $own.enabled }}
# Who may reach the operator. A rule with no peers admits everyone.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: proofplane
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "proofplane.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "proofplane.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{protocol: TCP, port: 8443}, {protocol: TCP, port: 8080}]
      {{- with $own.apiServer }}
      from: {{ toJson . }}
      {{- end }}
    {{- with $own.metrics }}
    - ports: [{protocol: TCP, port: 8080}]
      from: {{ toJson . }}
    {{- end }}
    - ports: [{protocol: TCP, port: 8444}]
      {{- with $own.consumers }}
      from: {{ toJson . }}
      {{- end }}
    # Open to all, even to a pod that the network plugin does not know yet: only the isolation probe's own policy may
    # keep it from this port.
    - ports: [{protocol: TCP, port: 8082}]
    - ports: [{protocol: TCP, port: 8081}]
      from:
        {{- range .Values.sandboxNamespaces }}
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ . | quote }}}}
        {{- end }}
{{- end }}
