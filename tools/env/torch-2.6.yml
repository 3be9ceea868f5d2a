# For `./dev test-wheel`: the oldest Python and PyTorch that gradgate supports.
channels: [conda-forge, nodefaults]
dependencies:
  - numpy=2.2
  - pip
  - pytest=9
  - python=3.10
  - pytorch=2.6.0=cpu*
  - pip:
      - jax==0.6.2
