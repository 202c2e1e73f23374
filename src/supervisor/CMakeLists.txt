sandboxctl_library(supervisor project tasks tiers dependencies audit certificates credentials gateway Threads::Threads)
