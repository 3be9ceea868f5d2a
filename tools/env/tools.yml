# Bazel and the linker. Bazel needs another Abseil than PyTorch does, so they cannot share a prefix.
# Bazel 7 is the last whose C++ rules are built in, and so need no download.
channels: [conda-forge, nodefaults]
dependencies:
  - bazel=7.7.1
  - binutils=2.46
  - lld=22.1
