# What `cmake --install` puts beside the programs. The layout below the prefix is fixed, so that the tree can be moved.
install(FILES README.md LICENSE NOTICE SECURITY.md CONTRIBUTING.md DESTINATION share/doc/sandboxctl)
install(DIRECTORY docs DESTINATION share/doc/sandboxctl)
install(DIRECTORY examples DESTINATION share/doc/sandboxctl PATTERN __pycache__ EXCLUDE)
install(FILES packaging/sandboxctl.sysusers DESTINATION lib/sysusers.d RENAME sandboxctl.conf)

# The terms of what is compiled in, as this machine's packages of those libraries give them. NOTICE lists them.
foreach(library IN ITEMS glibc=libc6 gcc=gcc-[0-9]*-base boost=libboost1*-dev yaml-cpp=libyaml-cpp-dev re2=libre2-dev
                         zstd=libzstd-dev zlib=zlib1g-dev fmt=libfmt-dev cli11=libcli11-dev
                         tomlplusplus=libtomlplusplus-dev dtl=libdtl-dev openssl=libssl-dev
                         libsodium=libsodium-dev)
  string(REPLACE "=" ";" library ${library})
  list(POP_FRONT library name package)
  file(GLOB terms /usr/share/doc/${package}/copyright)
  if(terms)
    list(POP_BACK terms newest)
    file(REAL_PATH ${newest} newest)
    install(FILES ${newest} DESTINATION share/doc/sandboxctl/third-party RENAME ${name})
  else()
    install(CODE "message(WARNING \"The licence of ${name} is not in /usr/share/doc. Add it before you redistribute.\")")
  endif()
endforeach()

# The rest depends on the built program or on the prefix, which `cmake --install --prefix` can still change.
install(CODE "set(source [[${PROJECT_SOURCE_DIR}]])\nset(program [[$<TARGET_FILE:sandboxctl>]])")
install(CODE [[
  cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_PREFIX NORMALIZE OUTPUT_VARIABLE prefix)
  string(REGEX REPLACE "/$" "" prefix "${prefix}")
  set(root "$ENV{DESTDIR}${prefix}")
  execute_process(COMMAND python3 -B -m manuals "${program}" "${root}/" WORKING_DIRECTORY "${source}/packaging"
                  OUTPUT_VARIABLE made OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "\n" ";" made "${made}")

  file(MAKE_DIRECTORY "${root}/bin")
  file(CREATE_LINK ../lib/sandboxctl/sandboxctl "${root}/bin/sandboxctl" SYMBOLIC)
  list(APPEND made bin/sandboxctl)

  set(templates sandboxctl.apparmor sandboxctl.service)
  set(places share/sandboxctl/sandboxctl lib/systemd/system/sandboxctl.service)
  foreach(template place IN ZIP_LISTS templates places)
    file(READ "${source}/packaging/${template}" text)
    string(REGEX REPLACE "/usr(/(bin|lib|share/doc)/sandboxctl)" "${prefix}\\1" text "${text}")
    file(WRITE "${root}/${place}" "${text}")
    file(CHMOD "${root}/${place}" PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
    list(APPEND made ${place})
  endforeach()

  list(TRANSFORM made PREPEND "${prefix}/")
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES ${made})
]])
