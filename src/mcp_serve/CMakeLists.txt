sandboxctl_library(mcp_serve tasks jsonrpc)
target_compile_definitions(mcp_serve PRIVATE SANDBOXCTL_VERSION="${PROJECT_VERSION}")
