sandboxctl_library(supervisor tasks tiers audit certificates credentials gateway Threads::Threads)
