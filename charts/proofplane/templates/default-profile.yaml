{{- if .Values.defaultProfile.create }}
{{- $derived := dict "namespace" (first .Values.sandboxNamespaces) }}
{{- with .Values.imagePullSecrets }}{{ $_ := set $derived "imagePullSecrets" . }}{{ end }}
apiVersion: proofplane.dev/v1alpha1
kind: SandboxProfile
metadata:
  name: default
  labels: {{- include "proofplane.labels" . | nindent 4 }}
spec: {{- mergeOverwrite $derived (omit .Values.defaultProfile "create") | toYaml | nindent 2 }}
{{- end }}
