# Our own image, from deploy/Containerfile. Required.
image: ""

sandboxes:
  # The chart makes this namespace, NAMESPACE-canaries and NAMESPACE-records. Put nothing else in them.
  namespace: sandboxes
  # The root of a sandbox whose policy names none. Empty means our own image.
  image: ""
  # kubernetes or kata, and the runtime class of each.
  tier: kubernetes
  runtimeClass: gvisor
  kataClass: kata
  # The `hard` of a ResourceQuota, such as {pods: "500", limits.memory: 1Ti}.
  quota: {}

# Who may make sandboxes besides the server, as a RoleBinding's subjects: [{kind: User, name: ada}].
operators: []

canaries:
  # It is taken on every node.
  port: 28771
  # Every node that can run a sandbox needs a canary.
  nodeSelector: {}

server:
  enabled: true
  replicas: 2
  port: 8080
  # Where the replicas reach each other. No Service leads to it.
  peerPort: 8081
  # The `hard` of a ResourceQuota for each tenant, such as {acme: {pods: "50", limits.memory: 100Gi}}.
  tenantQuotas: {}
  # A Secret of the type kubernetes.io/tls. The default is RELEASE-tls.
  tlsSecret: ""
  # A policy for each template, by its file's name.
  policies:
    base.yaml: |
      sandbox:
        name: base
  # Further arguments of `sandboxctl serve`, and Secrets whose keys become its variables.
  arguments: []
  secrets: []
  # The volume that the replicas share. Its file locks must hold between nodes. With `replicas: 1`, ReadWriteOnce will do.
  storage: 20Gi
  storageClass: ""
  accessMode: ReadWriteMany
  # For a replica that stops to save its sandboxes' workspaces.
  terminationGracePeriodSeconds: 120
  resources: {}
  # The server confines its helpers with user namespaces, which most runtimes' default profile forbids.
  seccompProfile:
    type: Unconfined
