# shellcheck shell=bash
# Shards for the throw-away cluster of cluster.sh, each a server of its own on a local socket.

has_plproxy() { has_pg_file --sharedir extension/plproxy.control; }

# start_shards COUNT: starts shard0 and on, and defines them as the PL/Proxy cluster "shards".
start_shards() {
  local shard partitions="modular_mapping '1'"
  for ((shard = 0; shard < $1; shard++)); do
    start_server "shard$shard"
    psql -Xq -h "$CLUSTER_ROOT/shard$shard" -c 'CREATE EXTENSION pg_patterns'
    partitions+=", p$shard 'host=$CLUSTER_ROOT/shard$shard port=$PGPORT dbname=$PGDATABASE'"
  done
  psql -Xq -v ON_ERROR_STOP=1 -c 'CREATE EXTENSION plproxy' \
    -c 'CREATE EXTENSION pg_patterns_cluster' \
    -c "CREATE SERVER shards FOREIGN DATA WRAPPER plproxy OPTIONS ($partitions)" \
    -c "CREATE USER MAPPING FOR CURRENT_USER SERVER shards OPTIONS (user '$PGUSER')"
}
