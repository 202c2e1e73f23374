sandboxctl_library(broker channel confine gateway mcp mint)
sandboxctl_program(sandboxctl-broker broker)
