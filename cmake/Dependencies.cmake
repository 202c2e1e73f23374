# Third-party libraries. Each shared library adds to every sandbox's start time, so small ones are linked statically
# where the distribution has an archive. OpenSSL stays shared, so that the system's fixes reach it.
set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS json)
find_package(OpenSSL 3 REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(CLI11 REQUIRED)

find_library(YAML_CPP_LIBRARY NAMES libyaml-cpp.a yaml-cpp REQUIRED)
find_library(ZSTD_STATIC_LIBRARY NAMES libzstd.a zstd REQUIRED)
find_library(SECCOMP_LIBRARY seccomp REQUIRED)
find_library(CARES_LIBRARY cares REQUIRED)
find_library(NGHTTP2_LIBRARY nghttp2 REQUIRED)
find_library(WSLAY_LIBRARY wslay REQUIRED)
find_library(BROTLI_LIBRARY brotlidec REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)

# Since mid-2023 RE2 is built on Abseil, whose many libraries only the shared one brings with it.
find_file(RE2_HEADER re2/re2.h REQUIRED)
file(STRINGS ${RE2_HEADER} RE2_USES_ABSEIL REGEX "include \"absl/")
if(RE2_USES_ABSEIL)
  find_library(RE2_LIBRARY re2 REQUIRED)
else()
  find_library(RE2_LIBRARY NAMES libre2.a re2 REQUIRED)
endif()

if(SANDBOXCTL_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
  find_library(BROTLI_ENCODER_LIBRARY brotlienc REQUIRED)
  find_library(RAPIDCHECK_LIBRARY rapidcheck REQUIRED)
endif()
