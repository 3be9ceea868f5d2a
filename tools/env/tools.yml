# Build and lint tools. Bazel needs another Abseil than PyTorch does, so they cannot share a prefix.
channels: [conda-forge, nodefaults]
dependencies:
  - bazel=7.7.1
  - buildifier=8.5
  - clang=22.1
  - clang-tools=22.1
  - lld=22.1
  - ruff=0.16
  - shellcheck=0.11
