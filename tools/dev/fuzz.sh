# shellcheck shell=bash
# `./dev fuzz`: libFuzzer on the parsers. Sourced by ./dev.

# shellcheck disable=SC2154  # The variables are environment.sh's.

# Fuzzes for $1 seconds. The corpus, and any input that fails, stay in the cache folder.
fuzz() {
  local folder=$cache/fuzz seed count=0
  local sources=(tests/fuzz/parsers.cc common/{bundle,selector}.cc client/{request,values}.cc server/schedule/cron.cc)
  cd "$root" || return
  set_up_linters
  bazel build --config=quiet //proto:all
  mkdir -p "$folder/corpus"
  # The first character, modulo 5, chooses the parser.
  for seed in '2dir/cases.py::f*/[ab]' '2op:aten::gelu' '3*/5 2-4 1,15 jan-mar mon' '3@daily' \
    '41.5GiB' '490s' '45%' '0rows=8,cols=64' $'1a/b.py\nc.py'; do
    printf %s "$seed" >"$folder/corpus/seed$count"
    count=$((count + 1))
  done
  # shellcheck disable=SC2046  # The flags are words.
  "$linters/bin/clang" --driver-mode=g++ -std=c++23 -O1 -g1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
    --no-default-config -fclang-abi-compat=17 -fuse-ld=lld -DNDEBUG \
    --gcc-install-dir="$("$libraries/bin/gcc" -print-file-name=)" \
    --sysroot="$libraries/x86_64-conda-linux-gnu/sysroot" \
    -I. -Ibazel-bin -isystem "$libraries/include" "${sources[@]}" bazel-bin/proto/*.a \
    -L"$libraries/lib" -Wl,-rpath,"$libraries/lib" \
    $(PKG_CONFIG_PATH=$libraries/lib/pkgconfig "$libraries/bin/pkg-config" --libs-only-l grpc++ protobuf) \
    -lcrypto -o "$folder/parsers"
  "$folder/parsers" -max_total_time="$1" -max_len=200 -timeout=10 -artifact_prefix="$folder/" "$folder/corpus"
}
