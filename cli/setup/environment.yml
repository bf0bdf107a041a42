# What builds Candor without root, for any Linux with glibc 2.28 or later. cli/quick-start uses it.
name: candor
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cxx-compiler
  - sysroot_linux-64=2.28
  - cmake
  - ninja
  - pkg-config
  - capnproto
  - cli11
  - elfutils
  - fmt
  - libboost-headers
  - liblzma-devel
  - libsqlite
  - llvmdev
  - lz4-c
  - nlohmann_json
  - xxhash
  - zlib
  - zstd
