# The host compiler of the one CUDA source. nvcc 13 refuses GCC 16, and nvcc 12.8 refuses GCC 15.
channels: [conda-forge, nodefaults]
dependencies:
  - gxx=14.4
  - sysroot_linux-64=2.28
