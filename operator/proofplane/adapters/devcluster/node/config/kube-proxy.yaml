apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection: {kubeconfig: $state/proxy.kubeconfig}
mode: nftables
clusterCIDR: $pod_network
healthzBindAddress: 127.0.0.1:10256
oomScoreAdj: $oom_score
# The size of the connection table is a machine-wide setting.
conntrack: {maxPerCore: 0}
