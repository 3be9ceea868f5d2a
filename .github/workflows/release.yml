# Pushing a tag vX.Y.Z builds and tests the wheel, and publishes it on PyPI and as a GitHub release.
# The tag must match common/version.h, and PyPI must list this workflow as a trusted publisher.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-file: tools/env/cuda.yml
          environment-name: cuda
          init-shell: none
      - name: Build, audit and test the wheel
        run: GRADGATE_NVCC="$MAMBA_ROOT_PREFIX/envs/cuda/bin/nvcc" ./dev test-wheel --short
      - name: Check the version, and that the CUDA kernels were built
        run: |
          unzip -l dist/gradgate-"${GITHUB_REF_NAME#v}"-*.whl | grep licenses/bundled/cuda-runtime/
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: |
            dist/
            CHANGELOG.md

  publish:
    needs: build
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
      # The archive is not a source distribution, so it does not go to PyPI.
      - run: mkdir wheel && cp dist/*.whl wheel/
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: wheel
      - run: gh release create "$GITHUB_REF_NAME" dist/* --notes-file CHANGELOG.md
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
