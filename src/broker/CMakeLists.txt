sandboxctl_library(broker channel confine gateway mcp mint)
sandboxctl_program(sandboxctl-broker broker)
# libcrypto looks thousands of its own symbols up as it loads, and finds them sooner if it comes first.
if(TARGET sandboxctl-broker)
  target_link_options(sandboxctl-broker PRIVATE "LINKER:--push-state,--no-as-needed,${OPENSSL_CRYPTO_LIBRARY},--pop-state")
endif()
