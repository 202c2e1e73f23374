sandboxctl_library(tiers channel confine hypervisor images policy workspace ${CMAKE_DL_LIBS})
