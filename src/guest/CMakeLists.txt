sandboxctl_library(guest init Threads::Threads)
