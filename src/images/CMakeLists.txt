sandboxctl_library(images channel)
