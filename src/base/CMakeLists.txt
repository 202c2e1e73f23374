sandboxctl_library(base Boost::headers ${SODIUM_LIBRARY})
