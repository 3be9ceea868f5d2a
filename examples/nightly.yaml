# Every check and every timing of the built-in modules. docs/benchmarks.md lists the keys.
#   gradgate run examples/nightly.yaml
#   gradgate schedule add nightly --cron '0 2 * * *' --timezone Europe/Berlin examples/nightly.yaml

# Keys at this level hold for every block below, unless the block has its own.
subjects: ['nn.*']
timeout: 5m

checks:
  kinds: all
  dtypes: [float64, float32, bfloat16]

timings:
  - dtypes: [float32]
  # One series for each size.
  - subjects: [nn.Linear, nn.LSTM]
    dtypes: [float32, bfloat16]
    sizes:
      batch: [1, 16]
    exclude:
      - {subjects: nn.LSTM, dtypes: bfloat16, devices: cpu}

# To run on some workers only, start them with `--label gpu=h100`:
# workers:
#   gpu: h100
