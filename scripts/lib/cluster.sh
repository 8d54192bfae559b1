# shellcheck shell=bash
# A throw-away cluster in a temporary folder, reached only through a socket there. It runs from a
# private copy of PostgreSQL's files, so nothing is installed and no existing cluster is touched.
# With INSTALLED=1 it runs PG_CONFIG's PostgreSQL as it is, with the extension installed there.

PG_CONFIG=${PG_CONFIG:-pg_config}

# PostgreSQL refuses to run as root.
as_server_user() {
  if ((EUID == 0)); then
    (cd / && exec setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@")
  else
    "$@"
  fi
}

# PostgreSQL finds its files relative to its programs, so only those need real copies.
copy_postgres() {
  local root=$1 bindir folder
  bindir=$("$PG_CONFIG" --bindir)
  mkdir -p "$root$bindir"
  cp "$bindir"/{postgres,initdb,pg_ctl,pg_config} "$root$bindir"
  for folder in "$("$PG_CONFIG" --pkglibdir)" "$("$PG_CONFIG" --sharedir)"; do
    mkdir -p "$root$folder"
    cp -rsn "$folder/." "$root$folder"
  done
  find "$root" -type l -name 'pg_patterns*' -delete
}

install_this_tree() { make -s install DESTDIR="$1" >/dev/null; }

# INSTALLER may name another command that puts the extension under a given root.
install_privately() {
  local root=$CLUSTER_ROOT/install
  copy_postgres "$root"
  if [[ $("$root$SERVER_BIN/pg_config" --sharedir) == "$root"/* ]]; then
    "${INSTALLER:-install_this_tree}" "$root"
    chmod -R a+rX "$root"
    SERVER_BIN=$root$SERVER_BIN
  else
    echo "The PostgreSQL in $SERVER_BIN cannot run from a copy, so pg_patterns is installed there." >&2
    install_this_tree ''
  fi
}

# start_server NAME: a cluster whose socket is in $CLUSTER_ROOT/NAME.
start_server() {
  local folder=$CLUSTER_ROOT/$1
  as_server_user "$SERVER_BIN/initdb" -D "$folder" -U postgres -A trust -E UTF8 --locale=C.UTF-8 \
    --no-sync >/dev/null
  cat >>"$folder/postgresql.conf" <<CONF
listen_addresses = ''
unix_socket_directories = '$folder'
port = $PGPORT
fsync = off
jit = off
max_wal_size = 8GB
${SERVER_SETTINGS:-}
CONF
  if ! as_server_user env ${SERVER_PRELOAD:+"LD_PRELOAD=$SERVER_PRELOAD"} "$SERVER_BIN/pg_ctl" start -s -D "$folder" \
    -l "$folder/server.log"; then
    cat "$folder/server.log" >&2
    return 1
  fi
}

stop_servers() {
  local pid_file
  for pid_file in "$CLUSTER_ROOT"/*/postmaster.pid; do
    [[ -e $pid_file ]] || continue
    as_server_user "$SERVER_BIN/pg_ctl" stop -s -m immediate -D "${pid_file%/*}" || true
  done
  rm -rf "$CLUSTER_ROOT"
}

# Leaves PGHOST and its kin pointing at a database with the extension, until the script ends.
start_cluster() {
  # Under /tmp whatever TMPDIR says: a socket's path must be short, and open to the server's user.
  CLUSTER_ROOT=$(mktemp -d /tmp/pg_patterns.XXXXXX)
  SERVER_BIN=$("$PG_CONFIG" --bindir)
  PATH=$SERVER_BIN:$PATH
  trap stop_servers EXIT
  [[ ${INSTALLED:-} ]] || install_privately
  ((EUID != 0)) || chown nobody "$CLUSTER_ROOT"
  unset PGHOSTADDR PGSERVICE PGDATA
  export CLUSTER_ROOT SERVER_BIN
  export PGHOST=$CLUSTER_ROOT/main PGPORT=5432 PGUSER=postgres PGDATABASE=postgres
  start_server main
  psql -Xqc 'CREATE EXTENSION pg_patterns'
}

has_gpu() { [[ $(psql -XAtc 'SELECT count(*) FROM pg_patterns_devices()') != 0 ]]; }
