# shellcheck shell=bash
# Creates the conda-forge prefixes and runs Bazel in them. Sourced by ./dev, which sets `root`.

: "${root:?}"
cache=${GRADGATE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/gradgate}
pins=${GRADGATE_PINS:-$root/tools/env}

say() { echo "dev: $*" >&2; }
die() {
  say "$*"
  exit 2
}

# Prints the folder for what the pin file $1 describes. It changes whenever the file does.
pinned_folder() {
  local digest
  digest=$(sha256sum <"$pins/$1")
  echo "$cache/${1%.*}-${digest:0:8}"
}

# Runs `$2... FOLDER` unless it has already succeeded for the folder $1. Safe to call concurrently.
once() {
  local folder=$1
  shift
  [[ -e $folder/.complete ]] && return
  mkdir -p "$cache"
  (
    flock 9
    [[ -e $folder/.complete ]] && exit
    rm -rf "$folder"
    "$@" "$folder" >&2 9>&- || exit
    touch "$folder/.complete"
  ) 9>"$folder.lock"
}

fetch_micromamba() {
  local digest asset url
  read -r digest asset <"$pins/micromamba.sha256"
  url=${GRADGATE_MICROMAMBA_RELEASES:-https://github.com/mamba-org/micromamba-releases/releases/download}/$asset
  say "fetching $url"
  mkdir -p "$1"
  curl --fail --silent --show-error --location --output "$1/download" "$url" ||
    die "could not fetch micromamba; put micromamba, mamba or conda on PATH"
  if ! sha256sum --check --status <<<"$digest  $1/download"; then
    rm "$1/download"
    die "$url does not have the pinned checksum $digest"
  fi
  chmod +x "$1/download"
  mv "$1/download" "$1/micromamba"
}

create_prefix() {
  local file=$pins/$1 prefix=$2 installer
  say "installing $1 into $prefix"
  if ! installer=$(type -P micromamba || type -P mamba || type -P conda); then
    once "$(pinned_folder micromamba.sha256)" fetch_micromamba || return
    installer=$(pinned_folder micromamba.sha256)/micromamba
    export MAMBA_ROOT_PREFIX=$cache/mamba
  fi
  PIP_COMPILE=0 PIP_ROOT_USER_ACTION=ignore CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true \
    "$installer" env create --quiet --prefix "$prefix" --file "$file" ||
    die "could not install $1; to see why, run: $installer env create --dry-run --prefix $prefix --file $file"
}

# Installs the requirements in the pin file $1 for the pinned interpreter, into the folder that is
# the last argument. Any arguments between are for pip.
install_packages() {
  say "installing $1 into ${*: -1}"
  "$libraries/bin/python" -m pip install --quiet --disable-pip-version-check --root-user-action=ignore \
    --requirement "$pins/$1" "${@:2:$#-2}" --target "${@: -1}"
}

# Precompiles precompiled.h into the folder $1, once for each optimisation level that targets use.
# GCC takes the copy whose flags match the source's, and parses the header itself if none does.
precompile_headers() {
  local level flags
  mkdir -p "$1/precompiled.h.gch"
  cp "$pins/precompiled.h" "$1"
  # The flags of Bazel's `opt` mode and of .bazelrc that change the generated code.
  flags=(-std=c++23 -fPIC -fstack-protector -fno-omit-frame-pointer -ffunction-sections -fdata-sections -DNDEBUG)
  for level in "0 -U_FORTIFY_SOURCE" "1 -D_FORTIFY_SOURCE=1" "2 -D_FORTIFY_SOURCE=1"; do
    echo "-O$level -o O${level%% *}"
  done | (cd "$1/precompiled.h.gch" && xargs -L 1 -P 0 "$libraries/bin/g++" "${flags[@]}" -x c++-header ../precompiled.h)
}

# Sets `libraries`, `tools`, `linters` and `nvcc_host` to their prefixes, and creates what a build needs.
set_up() {
  [[ $(uname -sm) == "Linux x86_64" ]] || die "gradgate builds on x86-64 Linux only"
  libraries=$(pinned_folder libraries.yml)
  tools=$(pinned_folder tools.yml)
  linters=$(pinned_folder linters.yml)
  # Bazel accepts undeclared headers only from the compiler's own search path.
  precompiled=$libraries/include/$(basename "$(pinned_folder precompiled.h)")
  # Set it empty to build without the CUDA kernels.
  nvcc=${GRADGATE_NVCC-$(type -P nvcc || true)}
  nvcc_host=$(pinned_folder nvcc-host.yml)
  once "$libraries" create_prefix libraries.yml
  once "$tools" create_prefix tools.yml
  [[ -z $nvcc ]] || once "$nvcc_host" create_prefix nvcc-host.yml
  once "$precompiled" precompile_headers
}

set_up_linters() { once "$linters" create_prefix linters.yml; }

# Runs the Bazel command $1, with the pinned compiler and linker ahead of the system's.
bazel() {
  local command=$1
  shift
  [[ " $* " != *" --config=tidy "* ]] || set_up_linters
  [[ $command == shutdown ]] || set -- --disk_cache="$cache/actions" "$@"
  (
    cd "$root" || exit
    export GRADGATE_NVCC=$nvcc GRADGATE_NVCC_HOST=$nvcc_host
    export JAVA_HOME=$tools/lib/jvm CC=$libraries/bin/gcc PATH=$libraries/bin:$tools/bin:/usr/bin:/bin
    export GRADGATE_LIBRARIES=$libraries GRADGATE_LINTERS=$linters CPLUS_INCLUDE_PATH=$precompiled
    # Bazel's helpers find their libraries relative to this output root, so a second build tree
    # must be in it too. GRADGATE_OUTPUT_BASE names one.
    "$tools/bin/bazel-real" --output_user_root="$tools/share/bazel" \
      ${GRADGATE_OUTPUT_BASE:+--output_base="$tools/share/bazel/$GRADGATE_OUTPUT_BASE"} \
      "$command" "$@"
  )
}
