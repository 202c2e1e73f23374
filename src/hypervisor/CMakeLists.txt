sandboxctl_library(hypervisor guest Boost::json)
