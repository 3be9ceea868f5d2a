# A GitHub Actions workflow: copy it to .github/workflows/. It checks the pull request's gradients,
# and times its cases in turns with those of the branch that it is to be merged into.
#
# It assumes a runner with PyTorch and gradgate's wheel installed, and cases in cases.py.
name: gradgate
on: pull_request
permissions:
  contents: read

jobs:
  gradgate:
    runs-on: self-hosted
    # A fork's code must not run on a runner of your own.
    if: github.event.pull_request.head.repo.full_name == github.repository
    steps:
      - uses: actions/checkout@v4
        with:
          path: change
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base

      - name: Check gradients
        run: gradgate check change/cases.py --format junit > gradients.xml

      # Exits with 3 for a confirmed slowdown, and with 4 if it could not tell.
      - name: Compare timings
        if: ${{ !cancelled() }}
        run: >
          gradgate bench change/cases.py --against base/cases.py
          --format markdown >> "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: gradients
          path: gradients.xml
