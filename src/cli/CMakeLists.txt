sandboxctl_library(cli mcp_serve authoring supervisor presets rules Boost::json CLI11::CLI11)
# CLI11 is slow to compile, and this is the only file that includes it.
set_source_files_properties(syntax.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                                                 COMPILE_DEFINITIONS SANDBOXCTL_VERSION="${PROJECT_VERSION}")
target_link_libraries(cli PUBLIC report)
sandboxctl_program(sandboxctl cli)
# Loading and starting the shared libcrypto would be a fifth of a run's start. So this program takes SHA-1 and SHA-256
# from the archive, and the linker drops the rest. All else that needs OpenSSL is done by the programs beside it.
if(TARGET sandboxctl)
  target_link_options(sandboxctl PRIVATE "LINKER:--exclude-libs,ALL,--whole-archive,${CRYPTO_ARCHIVE},--no-whole-archive")
endif()
