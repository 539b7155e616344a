apiVersion: v1
kind: Namespace
metadata:
  name: proofplane-dev
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: git, namespace: proofplane-dev}
data:
  git_http.py: $program
---
apiVersion: v1
kind: Service
metadata: {name: git, namespace: proofplane-dev}
spec:
  selector: {app: git}
  ports: [{name: http, port: 80, targetPort: 8080}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: git, namespace: proofplane-dev}
spec:
  # Repositories live in the pod, so there must never be two.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: git}
  template:
    metadata:
      labels: {app: git}
      annotations: {proofplane.dev/program: "$fingerprint"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 1
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: git
          image: $image
          imagePullPolicy: Never
          command: [python3, /program/git_http.py, "8080"]
          env: [{name: GIT_PROJECT_ROOT, value: /repositories}]
          startupProbe:
            tcpSocket: {port: 8080}
            periodSeconds: 1
            failureThreshold: 60
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: program, mountPath: /program}
            - {name: repositories, mountPath: /repositories}
      volumes:
        - {name: program, configMap: {name: git}}
        - {name: repositories, emptyDir: {}}
