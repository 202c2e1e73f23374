find_package(LibArchive 3.6 REQUIRED)
sandboxctl_library(unpack images confine LibArchive::LibArchive OpenSSL::Crypto Boost::json)
sandboxctl_program(sandboxctl-unpack unpack)

# This check opens a pipe to probe memory, which the unpacker's filter refuses. In `base` it is fmt that meets it.
if(SANDBOXCTL_SANITIZE AND SANDBOXCTL_TESTS)
  foreach(target base unpack unpack_test)
    target_compile_options(${target} PRIVATE -fno-sanitize=vptr)
  endforeach()
endif()
