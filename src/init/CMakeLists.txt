find_library(CRYPTO_ARCHIVE libcrypto.a REQUIRED)  # For SHA-256 alone.
sandboxctl_library(init channel confine ${CRYPTO_ARCHIVE})
# Static, so that it runs in any root file system. Its modes for a microVM are in the next library.
sandboxctl_program(sandboxctl-init guest STATIC)
# The kernel's headers that these need clash with the C library's, unless they come in a certain order.
set_source_files_properties(gvisor_network.cc gvisor_redirects.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
