# For the test of deploy/kubernetes.
channels: [conda-forge, nodefaults]
dependencies:
  - kustomize=5.8
  - pip
  - python=3.13
  - pip:
      - kubernetes-validate==1.37.*
