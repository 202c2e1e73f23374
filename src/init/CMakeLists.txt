sandboxctl_library(init channel confine)
# Static, so that it runs in any root file system. Its modes for a microVM are in the next library.
sandboxctl_program(sandboxctl-init guest STATIC)
