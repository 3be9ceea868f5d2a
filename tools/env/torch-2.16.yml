# For `./dev test-wheel`: PyPI's newest PyTorch.
channels: [conda-forge, nodefaults]
dependencies:
  - pip
  - python=3.14
  - pip:
      - jax==0.10.2
      - pytest==9.*
      - torch==2.16.0
