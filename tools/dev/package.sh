# shellcheck shell=bash
# `./dev package` and `./dev test-wheel`. Sourced by ./dev.

# shellcheck disable=SC2154  # The variables are environment.sh's.

# Runs the pinned interpreter with the tools that build and audit wheels.
with_wheel_tools() {
  local packages
  packages=$(pinned_folder wheel-tools.txt)
  once "$packages" install_packages wheel-tools.txt || return
  PYTHONPATH=$packages PATH=$libraries/bin:$PATH python "$@"
}

# Writes an archive beside the wheel $1, through the scratch folder $2. It has the wheel's files and
# the acceptance test, so that a GPU host needs nothing but PyTorch.
write_archive() (
  name=$(basename "$1" | cut -d - -f 1,2)
  "$libraries/bin/python" -m zipfile --extract "$1" "$2/$name"
  chmod +x "$2/$name/gradgate/bin/gradgate"
  mkdir "$2/$name/bin"
  ln -s ../gradgate/bin/gradgate "$2/$name/bin/gradgate"
  cd "$root" || exit
  cp --parents tests/{acceptance,benchmarks/recurrent,faults/[!t]*,support/service}.py "$2/$name"
  tar --create --gzip --owner=0 --group=0 --file "dist/$name-linux_x86_64.tar.gz" --directory "$2" "$name"
)

package() (
  build
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  # The folder `dist`, and not the checkout, is the working one: Python imports from there first.
  mkdir -p "$root/dist" && cd "$root/dist" && rm -f gradgate-*
  GRADGATE_BUILT_PACKAGE=$built/gradgate with_wheel_tools -m build --wheel --no-isolation --outdir "$scratch" "$root" >&2
  with_wheel_tools -m auditwheel repair --plat manylinux_2_28_x86_64 --only-plat --wheel-dir . "$scratch"/*.whl >&2
  write_archive "$PWD"/gradgate-*.whl "$scratch"
  du --si --apparent-size "$PWD"/gradgate-*
)

# Builds the example operator and its broken twin against the PyTorch of the interpreter $1, and
# prints the folder that they are in.
build_operators_for() (
  if [[ $1 != "$libraries/bin/python" ]]; then
    # A build tree of its own, so that the usual one stays as it is.
    GRADGATE_OUTPUT_BASE=other-torch-$(sha256sum <<<"$root" | cut -c 1-8)
    export GRADGATE_BUILD_PYTHON=$1 GRADGATE_OUTPUT_BASE
    trap 'bazel shutdown' EXIT
  fi
  bazel build --config=quiet --experimental_convenience_symlinks=ignore \
    //examples/extension:libmylib.so //tests/python:libbroken.so >&2 || exit
  bazel info bazel-bin 2>/dev/null
)

# Installs the wheel into the new venv $2, over the PyTorch that the pin file $1 describes, and
# runs the tests there. $3... are for pytest.
test_installed() {
  local prefix operators
  prefix=$(pinned_folder "$1")
  once "$prefix" create_prefix "$1" || return
  operators=$(build_operators_for "$prefix/bin/python") || return
  "$prefix/bin/python" -m venv --system-site-packages --without-pip "$2" || return
  "$2/bin/python" -m pip install --quiet --no-index "$root"/dist/gradgate-*.whl || return
  WHEEL_TEST_LIBRARIES=$operators "$2/bin/python" -m pytest --junitxml="$2/test.xml" "${@:3}" \
    tests/python/{installed_wheel,test_gradcheck}.py
}

# With `--short` as $1, tests two PyTorch versions instead of four, and leaves out the long tests.
test_wheel() (
  others=(torch-2.6.yml torch-2.11.yml torch-2.16.yml) selection=() status=0
  [[ ${1:-} != --short ]] || others=(torch-2.6.yml) selection=(-m "not long")
  package
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  cd "$root" || exit
  unset PYTHONPATH
  with_wheel_tools -m pytest --junitxml="$scratch/test.xml" "${selection[@]}" tests/python/wheel_file.py || status=1
  for pin in "${others[@]}"; do
    test_installed "$pin" "$scratch/${pin%.yml}" "${selection[@]}" || status=1
  done
  # The pinned prefix has no JAX of its own.
  set_up_test_packages python-tests.txt
  test_installed libraries.yml "$scratch/pinned" "${selection[@]}" || status=1
  "$libraries/bin/python" tools/dev/tally.py "$scratch"
  exit "$status"
)
