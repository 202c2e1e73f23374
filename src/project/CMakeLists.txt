sandboxctl_library(project workspace OpenSSL::Crypto ${ZLIB_STATIC_LIBRARY})
