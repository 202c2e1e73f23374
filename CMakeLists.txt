cmake_minimum_required(VERSION 3.25)
project(sandboxctl VERSION 0.1.0 LANGUAGES CXX)

option(SANDBOXCTL_TESTS "Build the unit tests" ON)
option(SANDBOXCTL_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(SANDBOXCTL_FUZZ "Build the libFuzzer program. Needs Clang, and SANDBOXCTL_SANITIZE" OFF)

include(cmake/Flags.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)
include(cmake/Embed.cmake)

# Each folder is a library that depends only on those before it.
foreach(folder base names confine channel init guest pod http certificates jsonrpc rules policy audit report decide credentials gateway
               mcp mint kube clerk relay broker upkeep exporter
               dependencies workspace project images unpack hypervisor tiers tasks mcp_serve supervisor authoring presets
               probe_net probe lab verify_walls verify_gateway verify
               cli
               api front envd e2b console serve_front
               manager replicas signed_urls oversight serve)
  add_subdirectory(src/${folder})
endforeach()
if(SANDBOXCTL_TESTS)
  add_subdirectory(tests/rules)
endif()
if(SANDBOXCTL_TESTS OR SANDBOXCTL_FUZZ)
  add_subdirectory(fuzz)
endif()
if(SANDBOXCTL_SANITIZE)
  include(cmake/SanitizerExceptions.cmake)
else()
  include(cmake/Install.cmake)
endif()
