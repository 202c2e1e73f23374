sandboxctl_library(serve manager replicas oversight signed_urls Boost::json CLI11::CLI11)
# CLI11 is slow to compile, and this is the only file here that includes it.
set_source_files_properties(arguments.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
sandboxctl_program(sandboxctl-server serve)
