# The server that the tests start.
channels: [conda-forge, nodefaults]
dependencies:
  - postgresql=18
