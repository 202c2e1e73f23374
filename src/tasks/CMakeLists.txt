sandboxctl_library(tasks channel)
