# The interpreter of `./dev test-wheel`.
channels: [conda-forge, nodefaults]
dependencies:
  - pip
  - python=3.12
