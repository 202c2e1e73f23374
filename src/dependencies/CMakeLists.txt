sandboxctl_library(dependencies confine Boost::json ${YAML_CPP_LIBRARY})
# toml++ is slow to compile, and this is the only file that includes it.
set_source_files_properties(toml_files.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# This check opens a pipe to probe memory, which the filter of the parsers' process refuses.
if(SANDBOXCTL_SANITIZE AND SANDBOXCTL_TESTS)
  target_compile_options(dependencies PRIVATE -fno-sanitize=vptr)
  target_compile_options(dependencies_test PRIVATE -fno-sanitize=vptr)
endif()
