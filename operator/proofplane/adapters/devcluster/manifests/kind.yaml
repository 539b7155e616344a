apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
networking:
  apiServerAddress: 127.0.0.1
nodes:
  - role: control-plane
    image: kindest/node:v$kubernetes
  # kind's NetworkPolicy does not keep a pod from its own node, so pods run on one that has no API server.
  - role: worker
    image: kindest/node:v$kubernetes
