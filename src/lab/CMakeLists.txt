sandboxctl_library(lab gateway init supervisor tiers)
