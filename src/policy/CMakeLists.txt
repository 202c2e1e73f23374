sandboxctl_library(policy rules jsonrpc names ${YAML_CPP_LIBRARY} OpenSSL::Crypto Boost::json)

# The broker calls these two files, and has no use for a YAML parser.
set_source_files_properties(credentials.cc mcp_url.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
