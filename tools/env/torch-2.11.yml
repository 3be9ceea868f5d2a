# For `./dev test-wheel`: PyPI's build of the PyTorch that the GPU hosts have.
channels: [conda-forge, nodefaults]
dependencies:
  - pip
  - python=3.12
  - pip:
      - jax==0.10.2
      - pytest==9.*
      - torch==2.11.0
