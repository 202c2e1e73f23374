sandboxctl_library(mcp http decide credentials jsonrpc)
