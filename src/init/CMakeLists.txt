find_library(CRYPTO_ARCHIVE libcrypto.a REQUIRED)  # For SHA-256 alone.
sandboxctl_library(init channel confine ${CRYPTO_ARCHIVE})
# Static, so that it runs in any root file system. Its modes for a microVM are in the next library.
sandboxctl_program(sandboxctl-init guest STATIC)
