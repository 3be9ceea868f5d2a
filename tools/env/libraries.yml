# The compiler, and everything that gradgate links or imports.
# Python and OpenSSL are the newest that these builds of PyTorch and gRPC take.
channels: [conda-forge, nodefaults]
dependencies:
  - cli11=2.7
  - cpp-httplib=0.43
  - gtest=1.18
  - gxx=16.2
  - inja=3.5
  - libabseil=20260526
  - libgrpc=1.83
  - libhwy=1.4
  - libpq=18
  - libprotobuf=7.35
  - libsqlite=3.54
  - nlohmann_json=3.12
  - numpy=2.5
  - openssl=3.6
  - patchelf=0.19
  - pip=26
  - pkg-config=0.29
  - prometheus-cpp=1.3
  - pytest=9.1
  - python=3.13
  - pytorch=2.14.1=cpu*
  # The oldest glibc that the wheel runs on: manylinux_2_28.
  - sysroot_linux-64=2.28
  - yaml-cpp=0.8
