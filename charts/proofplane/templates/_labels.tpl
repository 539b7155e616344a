{{- define "proofplane.selector" -}}
app.kubernetes.io/name: proofplane
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "proofplane.labels" -}}
{{ include "proofplane.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service | quote }}
{{- end }}

{{- define "proofplane.operatorSubject" -}}
subjects:
  - {kind: ServiceAccount, name: proofplane, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
