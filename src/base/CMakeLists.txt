sandboxctl_library(base Boost::headers ${SODIUM_LIBRARY})
# Apart, so that the static programs do not link the look-up of users, which needs shared libraries.
set_source_files_properties(account.cc state.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
