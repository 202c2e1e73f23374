sandboxctl_library(replicas manager)
