#!/usr/bin/env bash
# postgres.sh FOLDER [OPTION...]: becomes a PostgreSQL server with its data and its socket in FOLDER,
# where the user `gradgate` needs no password. It ends with the process that started it.
set -euo pipefail

folder=$1
shift
# ./dev test names the pinned server. Bazel alone takes the system's.
bin=${GRADGATE_TEST_POSTGRES:-}
if [[ -z $bin ]]; then
  initdb=$(type -P initdb || compgen -G '/usr/lib/postgresql/*/bin/initdb' | sort -V | tail -n 1) || {
    echo "no PostgreSQL server is installed; ./dev test installs one" >&2
    exit 2
  }
  bin=$(dirname "$initdb")
fi

# It refuses to run as root, and yet must read an installation that may lie in root's home.
as_user=()
if ((EUID == 0)); then
  as_user=(unshare --map-user=65534 --map-group=65534)
  if ! "${as_user[@]}" true 2>/dev/null; then
    chown -R 65534:65534 "$folder"
    as_user=(setpriv --reuid=65534 --regid=65534 --clear-groups --securebits=+no_setuid_fixup
      --inh-caps=+dac_read_search --ambient-caps=+dac_read_search)
  fi
fi

cd "$folder"
if [[ ! -e data/PG_VERSION ]]; then
  "${as_user[@]}" "$bin/initdb" --pgdata=data --username=gradgate --auth=trust --encoding=UTF8 \
    --no-locale --no-sync >/dev/null
fi
exec "${as_user[@]}" setpriv --pdeathsig=QUIT \
  "$bin/postgres" -D data -k "$folder" -c listen_addresses= -c log_min_messages=fatal "$@"
