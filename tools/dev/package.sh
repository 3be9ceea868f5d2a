# shellcheck shell=bash
# `./dev package` and `./dev test-wheel`. Sourced by ./dev.

# shellcheck disable=SC2154  # The variables are environment.sh's.

# Builds the targets $2... for the interpreter $1, or the project's own if that is empty, and prints
# the folder that they are in.
build_for() (
  if [[ -n $1 ]]; then
    GRADGATE_BUILD_PYTHON=$(type -P "$1") || die "no interpreter $1"
    GRADGATE_BUILD_PYTHON=$(realpath --no-symlinks "$GRADGATE_BUILD_PYTHON")
    GRADGATE_BUILD_TORCH=$("$1" -I -c 'import torch; print(torch.__version__)') || die "$1 has no PyTorch"
    [[ $(printf '2.11\n%s\n' "$GRADGATE_BUILD_TORCH" | sort -V | head -n 1) == 2.11 ]] ||
      die "$1 has PyTorch $GRADGATE_BUILD_TORCH; gradgate needs 2.11 or later"
    # A build tree of its own, so that the usual one stays as it is.
    GRADGATE_OUTPUT_BASE=$tools/share/bazel/other-torch-$(sha256sum <<<"$root" | cut -c 1-8)
    export GRADGATE_BUILD_PYTHON GRADGATE_BUILD_TORCH GRADGATE_OUTPUT_BASE
    trap 'bazel shutdown' EXIT
  fi
  bazel build --keep_going --config=quiet --experimental_convenience_symlinks=ignore "${@:2}" >&2 || exit
  bazel info bazel-bin 2>/dev/null
)

package() {
  local bin
  bin=$(build_for "$1" //:dist)
  "$libraries/bin/python" "$root/tools/dev/package.py" "$bin/dist/gradgate" "$libraries" "$root/dist"
}

create_venv() {
  "$(pinned_folder wheel-python.yml)/bin/python" -m venv "$1" &&
    "$1/bin/pip" install --quiet --no-compile --requirement "$pins/wheel-venv.txt"
}

test_wheel() {
  local venv bin
  once "$(pinned_folder wheel-python.yml)" create_prefix wheel-python.yml
  venv=$(pinned_folder wheel-venv.txt)
  once "$venv" create_venv
  package "$venv/bin/python"
  bin=$(build_for "$venv/bin/python" //examples/extension:libmylib.so //tests/python:libbroken.so)
  "$venv/bin/pip" install --quiet --force-reinstall "$root"/dist/gradgate-*.whl
  cd "$root" || return
  WHEEL_TEST_LIBRARIES=$bin "$venv/bin/python" -m pytest tests/python/installed_wheel.py tests/python/test_gradcheck.py
}
