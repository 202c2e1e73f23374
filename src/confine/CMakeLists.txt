# The system-call filters are compiled at build time, so that no start pays for libseccomp.
add_executable(compile_filters filters_main.cc)
target_link_libraries(compile_filters PRIVATE ${SECCOMP_LIBRARY})
target_include_directories(compile_filters PRIVATE ${PROJECT_SOURCE_DIR}/src)
set(filters ${PROJECT_BINARY_DIR}/generated/confine/filters.inc)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated/confine)
add_custom_command(OUTPUT ${filters} COMMAND compile_filters ${filters} DEPENDS compile_filters)
add_custom_target(filters DEPENDS ${filters})

sandboxctl_library(confine base)
add_dependencies(confine filters)
target_include_directories(confine PRIVATE ${PROJECT_BINARY_DIR}/generated)

# `sandboxctl doctor` points to the AppArmor profile here, beside the programs' folder.
configure_file(sandboxctl-workload.apparmor ${PROJECT_BINARY_DIR}/share/sandboxctl/sandboxctl-workload COPYONLY)
install(FILES sandboxctl-workload.apparmor DESTINATION share/sandboxctl RENAME sandboxctl-workload)
