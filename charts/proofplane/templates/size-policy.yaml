{{- /* The bytes of a variable's text in the API server's JSON. `format` has quoted it, but escapes less. */}}
{{- define "proofplane.fits" -}}
size(variables.{{ .text }}) <= {{ .bytes }} && size(bytes(variables.{{ .text }})) + 5 * size(variables.{{ .text }}.findAll(r'[<>&]|\\[xav]')) <= {{ .bytes }}
{{- end -}}
# A schema counts characters, and etcd bytes. What filled etcd's 1.5 MiB could take no status, and would never end.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: proofplane-size
  labels: {{- include "proofplane.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [proofplane.dev], apiVersions: ["*"], operations: [CREATE], resources: ["*"]}
  variables:
    - {name: spec, expression: dyn(object.spec)}
    - {name: whole, expression: "'%s'.format([dyn(object)])"}
    - {name: signed, expression: "'%s'.format([variables.spec.filter(name, name != 'patch').map(name, variables.spec[name])])"}
  validations:
    - expression: >-
        {{ include "proofplane.fits" (dict "text" "whole" "bytes" "1048576") }}
      message: >-
        it would take more than 1 MiB to store, counted in bytes of UTF-8 with six for each <, > and &:
        shorten it, or push a large patch as a commit
    - expression: >-
        request.resource.resource != 'proofruns' ||
        {{ include "proofplane.fits" (dict "text" "signed" "bytes" "131072") }}
      message: beside its patch the spec takes more than 128 KiB, which would not fit its receipt
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: proofplane-size
  labels: {{- include "proofplane.labels" . | nindent 4 }}
spec:
  policyName: proofplane-size
  validationActions: [Deny]
