sandboxctl_library(relay confine http)
sandboxctl_program(sandboxctl-relay relay)
