# shellcheck shell=bash
# `./dev test`: the GoogleTest targets, then the Python tests. Sourced by ./dev.

# shellcheck disable=SC2154  # The variables are environment.sh's.

# Puts the packages that only tests import on PYTHONPATH. The pin file lists their dependencies too.
set_up_test_packages() {
  local packages
  packages=$(pinned_folder "$1")
  once "$packages" install_packages "$1" --no-deps
  export PYTHONPATH=$packages${PYTHONPATH:+:$PYTHONPATH}
}

# conda-forge has no Prometheus. Debian's and Ubuntu's can be unpacked without being root.
unpack_prometheus() {
  mkdir -p "$1"
  cd "$1" || return
  { apt-get download prometheus promtool || apt-get download prometheus; } &>/dev/null || return
  for package in ./*.deb; do dpkg-deb --extract "$package" unpacked; done
  mv unpacked/usr/bin/{prometheus,promtool} . && rm -rf ./*.deb unpacked
}

# Names a PostgreSQL server, and puts the test packages on PYTHONPATH and, if it can be had, promtool on PATH.
set_up_tests() {
  set_up_test_packages python-tests.txt
  once "$(pinned_folder postgres.yml)" create_prefix postgres.yml
  GRADGATE_TEST_POSTGRES=$(pinned_folder postgres.yml)/bin
  once "$(pinned_folder kubernetes.yml)" create_prefix kubernetes.yml
  GRADGATE_TEST_KUBERNETES=$(pinned_folder kubernetes.yml)/bin
  export GRADGATE_TEST_POSTGRES GRADGATE_TEST_KUBERNETES
  if ! type -P prometheus promtool >/dev/null; then
    once "$cache/prometheus" unpack_prometheus || say "no Prometheus to be had; its tests will be skipped"
    PATH=$PATH:$cache/prometheus
  fi
}

# Arguments that start with // are Bazel targets; any others are for pytest.
run_tests() {
  set_up_tests
  if (($#)); then
    [[ $1 == //* ]] || task_exec python -m pytest "$@"
    bazel test "$@"
    return
  fi
  local status=0 reports=$root/bazel-testlogs
  bazel test --keep_going //... || status=1
  rm -f "$reports/pytest/test.xml"
  (cd "$root" && task_exec python -m pytest --junitxml="$reports/pytest/test.xml") || status=1
  "$libraries/bin/python" "$root/tools/dev/tally.py" "$reports/"
  return "$status"
}
