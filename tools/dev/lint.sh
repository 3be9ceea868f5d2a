# shellcheck shell=bash
# `./dev lint`: every formatter and linter, over all code. Sourced by ./dev.

# shellcheck disable=SC2154  # The variables are environment.sh's.

# Runs a command on the files that match the patterns before `--`.
on_files() {
  local patterns=()
  while [[ $1 != -- ]]; do
    patterns+=("$1")
    shift
  done
  git ls-files -z --cached --others --exclude-standard -- "${patterns[@]}" |
    while IFS= read -r -d '' file; do [[ ! -e $file ]] || printf '%s\0' "$file"; done |
    xargs -0 --no-run-if-empty "${@:2}"
}

check_types() {
  local packages
  packages=$(pinned_folder type-checker.txt)
  once "$packages" install_packages type-checker.txt || return
  PYTHONPATH=$packages python -m mypy
}

run_linters() {
  cd "$root" || return
  set_up_linters
  PATH=$libraries/bin:$linters/bin:$PATH
  local status=0
  local cpp=('*.cc' '*.h' '*.cu' '*.proto') starlark=('*.bazel' '*.bzl' WORKSPACE)
  if [[ ${1:-} == --fix ]]; then
    on_files "${cpp[@]}" -- clang-format -i
    on_files "${starlark[@]}" -- buildifier --lint=fix --warnings=load,unsorted-dict-items
    ruff check --quiet --fix-only
    ruff format --quiet
    return
  fi
  on_files "${cpp[@]}" -- clang-format --dry-run --Werror || status=1
  # The native rules are meant: the build downloads no rule sets.
  local native=-native-cc-binary,-native-cc-common,-native-cc-import,-native-cc-info,-native-cc-library,-native-cc-test,-native-py
  on_files "${starlark[@]}" -- buildifier --mode=check --lint=warn --warnings="$native,-native-cc-toolchain,-native-cc-toolchain-suite" || status=1
  on_files dev .ci/run '*.sh' -- shellcheck --external-sources || status=1
  ruff format --quiet --diff || status=1
  ruff check --quiet || status=1
  check_types || status=1
  bazel build --config=tidy //... || status=1
  return "$status"
}
