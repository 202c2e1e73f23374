sandboxctl_library(tiers channel confine images policy workspace ${CMAKE_DL_LIBS})
