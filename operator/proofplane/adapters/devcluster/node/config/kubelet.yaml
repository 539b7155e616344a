apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
authentication:
  anonymous: {enabled: false}
  webhook: {enabled: true}
  x509: {clientCAFile: $state/pki/ca.crt}
authorization: {mode: Webhook}
tlsCertFile: $state/pki/server.pem
tlsPrivateKeyFile: $state/pki/server.pem
clusterDNS: [$dns_address]
clusterDomain: cluster.local
resolvConf: ""
makeIPTablesUtilChains: false
volumePluginDir: /var/lib/kubelet/volume-plugins
failSwapOn: false
# Without CAP_SYS_RESOURCE these two cannot go beyond what the caller has.
oomScoreAdj: $oom_score
maxOpenFiles: $open_files
# The disk is shared with the host, and an image that is collected cannot be pulled again.
evictionHard: {nodefs.available: "0%", imagefs.available: "0%"}
imageGCHighThresholdPercent: 100
