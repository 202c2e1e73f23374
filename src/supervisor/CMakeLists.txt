sandboxctl_library(supervisor tasks tiers dependencies audit certificates credentials gateway Threads::Threads)
