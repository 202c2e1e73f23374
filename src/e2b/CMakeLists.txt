sandboxctl_library(e2b audit front jsonrpc)
