sandboxctl_library(project workspace OpenSSL::Crypto ${ZLIB_STATIC_LIBRARY})
target_compile_definitions(project PRIVATE OPENSSL_SUPPRESS_DEPRECATED)  # See base/sha256.h.
