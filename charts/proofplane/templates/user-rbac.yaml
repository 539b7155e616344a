{{- /* Bind these with a RoleBinding, in the namespace where the holder works. None can write status or a profile. */}}
{{- $read := list
  (dict "apiGroups" (list "proofplane.dev") "resources" (list "proofruns") "verbs" (list "get" "list" "watch"))
  (dict "apiGroups" (list "") "resources" (list "configmaps") "verbs" (list "get")) }}
{{- $browse := dict "apiGroups" (list "") "resources" (list "configmaps" "events") "verbs" (list "list") }}
{{- $runs := dict "apiGroups" (list "proofplane.dev") "resources" (list "proofruns") }}
{{- $roles := dict
  "gate" $read
  "viewer" (append $read $browse)
  "approver" (concat $read (list $browse (merge (dict "verbs" (list "approve")) $runs)))
  "worker" (append $read (merge (dict "verbs" (list "create")) $runs))
  "author" (concat $read (list $browse (merge (dict "verbs" (list "create" "update" "patch" "delete" "deletecollection")) $runs))) }}
{{- range $name, $rules := $roles }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: proofplane-{{ $name }}
  labels: {{- include "proofplane.labels" $ | nindent 4 }}
rules: {{- toYaml $rules | nindent 2 }}
{{- end }}
---
# Anyone may read the public key, and send the commits that a ProofRun of theirs names by digest.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: proofplane-public
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "proofplane.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [proofplane-public-key], verbs: [get]}
  - {apiGroups: [""], resources: [services/proxy], resourceNames: ["proofplane:http"], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: proofplane-public
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "proofplane.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: proofplane-public}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
