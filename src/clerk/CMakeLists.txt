sandboxctl_library(clerk kube)
sandboxctl_program(sandboxctl-clerk clerk)
