sandboxctl_library(http names OpenSSL::SSL ${CARES_LIBRARY} ${NGHTTP2_LIBRARY} ZLIB::ZLIB ${BROTLI_LIBRARY}
                   ${ZSTD_LIBRARY} ${WSLAY_LIBRARY})
if(TARGET http_test)
  target_link_libraries(http_test PRIVATE ${BROTLI_ENCODER_LIBRARY})
endif()

# Beast is slow to compile, and this file sets its options for itself.
set_source_files_properties(parser.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The supervisor calls this one file, and must not load libssl and c-ares for it.
set_source_files_properties(proxies.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
