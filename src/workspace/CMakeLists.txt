sandboxctl_library(workspace audit confine Threads::Threads ${ZSTD_STATIC_LIBRARY})
