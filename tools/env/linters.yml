# The formatters and linters, and the compiler of `./dev fuzz`. A build does not install them.
channels: [conda-forge, nodefaults]
dependencies:
  - buildifier=8.5
  - clang=22.1
  - clang-tools=22.1
  - ruff=0.16
  - shellcheck=0.11
