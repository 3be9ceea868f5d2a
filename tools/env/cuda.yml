# The nvcc that the release workflow builds with. ./dev itself uses the one on PATH, if any.
channels: [conda-forge, nodefaults]
dependencies:
  - cuda-cudart-static=13.0
  - cuda-nvcc-impl=13.0
