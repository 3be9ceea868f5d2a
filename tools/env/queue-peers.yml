# What `./dev bench throughput` compares with. Nothing else installs it.
channels: [conda-forge, nodefaults]
dependencies:
  - celery=5
  - python=3.12
  - ray-core=2
  - redis-py
  - redis-server
