\echo Use "ALTER EXTENSION pg_patterns_cluster UPDATE" to load this file. \quit

-- Whatever keeps its arguments is replaced in place, and so keeps its grants and its views.
CREATE OR REPLACE FUNCTION cluster_patternMatch(
  cluster text, table_expr text, pattern float8[], k bigint DEFAULT NULL, metric text DEFAULT 'l2',
  max_distance float8 DEFAULT NULL, smoothing float8 DEFAULT 0, params text[] DEFAULT NULL)
RETURNS TABLE (id bigint, distance float8)
AS 'MODULE_PATHNAME', 'pgp_cluster_pattern_match' LANGUAGE c SET pg_patterns.device = cpu;

CREATE OR REPLACE FUNCTION cluster_knn_join(
  cluster text, table_expr text, query_expr text, k bigint DEFAULT NULL, metric text DEFAULT 'l2',
  max_distance float8 DEFAULT NULL, smoothing float8 DEFAULT 0, scale text DEFAULT 'none',
  exclude_self boolean DEFAULT false, missing text DEFAULT 'impute', params text[] DEFAULT NULL)
RETURNS TABLE (query_id bigint, id bigint, rank bigint, distance float8)
AS 'MODULE_PATHNAME', 'pgp_cluster_knn_join' LANGUAGE c STABLE SET pg_patterns.device = cpu;

CREATE OR REPLACE FUNCTION cluster_mine_itemsets(
  cluster text, table_expr text, min_support float8 DEFAULT NULL, min_count bigint DEFAULT NULL,
  kind text DEFAULT 'all', min_size int DEFAULT 1, max_size int DEFAULT NULL,
  top_k bigint DEFAULT NULL, containing text[] DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS TABLE (itemset text[], size int, count bigint, support float8)
AS 'MODULE_PATHNAME', 'pgp_cluster_itemsets' LANGUAGE c SET pg_patterns.device = cpu;

CREATE OR REPLACE FUNCTION cluster_mine_episodes(
  cluster text, table_expr text, min_support float8 DEFAULT NULL, min_count bigint DEFAULT NULL,
  max_span anycompatible DEFAULT NULL, min_gap anycompatible DEFAULT NULL,
  max_gap anycompatible DEFAULT NULL, contiguous boolean DEFAULT false,
  frequency text DEFAULT 'non_overlapped', ordered boolean DEFAULT true,
  repeats boolean DEFAULT true, min_size int DEFAULT 1, max_size int DEFAULT NULL,
  top_k bigint DEFAULT NULL, starts_with text DEFAULT NULL, ends_with text DEFAULT NULL,
  params text[] DEFAULT NULL)
RETURNS TABLE (episode text[], size int, count bigint, support float8, sequences bigint)
AS 'MODULE_PATHNAME', 'pgp_cluster_episodes' LANGUAGE c SET pg_patterns.device = cpu;

DROP FUNCTION
  patterns_cluster.ask(patterns_cluster.shards, text, text, text, int, text[]),
  patterns_cluster.check_call(text, text[]),
  patterns_cluster.check_join_options(text, text, text),
  patterns_cluster.check_rows(text, text, text),
  patterns_cluster.exchange(patterns_cluster.shards, text, text[], int),
  patterns_cluster.in_place_of(text, text),
  patterns_cluster.knn_join(
    text, text, text[], text, bigint, text, float8, float8, text, boolean, text, text[]),
  patterns_cluster.listed_arrays(text),
  patterns_cluster.max_results(),
  patterns_cluster.note_skipped(text, numeric, text),
  patterns_cluster.number_queries(text[], boolean),
  patterns_cluster.read_queries(text, text, text[]),
  patterns_cluster.refuse(text, text),
  patterns_cluster.separator(),
  patterns_cluster.statement(int, text, text),
  patterns_cluster.unpacking(text, text),
  patterns_cluster.why_unmatched(text);
DROP TYPE patterns_cluster.query;

ALTER TYPE patterns_cluster.reply
  DROP ATTRIBUTE a, DROP ATTRIBUTE b, DROP ATTRIBUTE c,
  ADD ATTRIBUTE size bigint, ADD ATTRIBUTE piece text;

CREATE OR REPLACE FUNCTION patterns_cluster.send(
  of_cluster text, to_shards int[], statements varchar[], request varchar, own_requests varchar[],
  result_limit int, idle_limit varchar)
RETURNS SETOF patterns_cluster.reply LANGUAGE plproxy AS $$
  CLUSTER patterns_cluster.permitted(of_cluster);
  SPLIT to_shards, statements, own_requests;
  RUN ON to_shards;
  SELECT (to_shards::int[])[1] AS shard,
         pg_catalog.current_setting('patterns_cluster.skipped')::bigint AS skipped,
         pg_catalog.current_setting('patterns_cluster.size')::bigint AS size,
         pg_catalog.string_to_table(pg_catalog.current_setting('patterns_cluster.pieces'), ',')
           AS piece
  FROM (SELECT pg_catalog.query_to_xml((statements::pg_catalog.text[])[1], false, true, '')
        FROM (SELECT pg_catalog.set_config('patterns_cluster.request', pg_catalog.textcat(
                       request, (own_requests::pg_catalog.text[])[1]), true),
                     pg_catalog.set_config('pg_patterns.max_results', result_limit::varchar, true),
                     pg_catalog.set_config('idle_session_timeout', idle_limit, false),
                     pg_catalog.set_config('array_nulls', 'on', true),
                     pg_catalog.set_config('client_min_messages', 'warning', true)
              OFFSET 0) AS prepared
        OFFSET 0) AS executed;
$$;

CREATE FUNCTION patterns_cluster.statement(shard int, query text, skipped text, allowance bigint)
RETURNS text STABLE
RETURN format($$/* shard %s */ SELECT
  pg_catalog.set_config('patterns_cluster.skipped', (%s)::pg_catalog.text, true) IS NULL AS a,
  pg_catalog.set_config('patterns_cluster.size', size::pg_catalog.text, true) IS NULL AS b,
  pg_catalog.set_config('patterns_cluster.pieces', coalesce((
    SELECT pg_catalog.string_agg(
             pg_catalog.encode(pg_catalog.substr(bytes, start, 24000), 'base64'), ',')
    FROM pg_catalog.generate_series(1, size, 24000) AS start
    WHERE size OPERATOR(pg_catalog.<=) %s), ' '), true) IS NULL AS c
  FROM (SELECT bytes, coalesce(pg_catalog.length(bytes), 0)
        FROM (%s OFFSET 0) AS reply (bytes) OFFSET 0) AS reply (bytes, size)$$,
  shard, skipped, allowance, query);

CREATE OR REPLACE FUNCTION patterns_cluster.greet(cluster text, numbers int[], idle_limit text DEFAULT NULL)
RETURNS text[] LANGUAGE plpgsql SET client_min_messages = error AS $$
DECLARE
  greeting CONSTANT text := $query$SELECT
    (SELECT pg_catalog.textsend(extnamespace::pg_catalog.regnamespace::pg_catalog.text)
     FROM pg_catalog.pg_extension
     WHERE extname OPERATOR(pg_catalog.=) 'pg_patterns'
       AND extversion OPERATOR(pg_catalog.<>) '0.1.0'
       AND pg_catalog.has_schema_privilege(extnamespace, 'USAGE'))
    FROM pg_catalog.set_config('client_connection_check_interval', '100ms', false)$query$;
  statements CONSTANT text[] := ARRAY(
    SELECT patterns_cluster.statement(number, greeting, '0', 1000) FROM unnest(numbers) AS number);
BEGIN
  RETURN ARRAY(
    SELECT convert_from(decode(piece, 'base64'), getdatabaseencoding())
    FROM patterns_cluster.send(
      cluster, numbers, statements, '', patterns_cluster.no_requests(numbers), 1, idle_limit)
    ORDER BY shard);
END $$;

CREATE OR REPLACE FUNCTION patterns_cluster.open(cluster text) RETURNS patterns_cluster.shards
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on AS $$
DECLARE
  shards patterns_cluster.shards;
BEGIN
  IF cluster IS NULL THEN
    RAISE null_value_not_allowed USING
      MESSAGE = 'cluster must not be NULL', HINT = 'Give the name of a PL/Proxy cluster.';
  END IF;
  -- Partitions with one connection string are one shard. A label shows no password.
  SELECT cluster, array_agg(number ORDER BY number),
         array_agg(concat('shard ', number, ' (' || address || ')') ORDER BY number), NULL
  INTO shards
  FROM (SELECT min(number) AS number, connection
        FROM patterns_cluster.partitions(cluster) GROUP BY connection) AS shard,
       LATERAL (SELECT string_agg(setting[1], ' ') AS address
                FROM regexp_matches(connection, $re$(\w+\s*=\s*(?:'(?:[^'\\]|\\.)*'|\S+))$re$, 'g')
                     AS setting
                WHERE setting[1] ~ '^(host|hostaddr|port|dbname|service)\M') AS shown;
  BEGIN
    shards.schemas := patterns_cluster.greet(cluster, shards.numbers);
  EXCEPTION WHEN internal_error OR connection_exception OR operator_intervention THEN
    IF SQLSTATE = '57014' THEN
      RAISE;
    END IF;
    PERFORM patterns_cluster.reconnect(shards, report => true);
    shards.schemas := patterns_cluster.greet(cluster, shards.numbers);
  END;
  IF '' = ANY (shards.schemas) THEN
    PERFORM patterns_cluster.fail(shards, array_position(shards.schemas, ''), '42883',
      'pg_patterns 0.2.0 or later is not available', '',
      'Run CREATE EXTENSION pg_patterns there, in a schema that the mapped user may use, '
      'or ALTER EXTENSION pg_patterns UPDATE.');
  END IF;
  RETURN shards;
END $$;

CREATE FUNCTION patterns_cluster.exchange(
  shards patterns_cluster.shards, queries text[], allowances bigint[], request text,
  own_requests text[], max_results int)
RETURNS TABLE (shard_place int, reply_size bigint, skipped_rows bigint, bytes bytea)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on
SET work_mem = '1MB' AS $$
DECLARE
  statements CONSTANT text[] := ARRAY(
    SELECT patterns_cluster.statement(
      number, query, format('SELECT rows_skipped FROM %s.pg_patterns_last_run()', schema), allowance)
    FROM unnest(shards.numbers, shards.schemas, queries, allowances)
         AS shard (number, schema, query, allowance));
  place int;
  detail text;
  hint text;
  context text;
BEGIN
  -- If a shard cancels its own statement, PL/Proxy may wait for ever for one more byte from it. So
  -- it gets an idle timeout, which a statement that succeeds takes back.
  PERFORM patterns_cluster.greet(shards.cluster, shards.numbers, idle_limit => '5s');
  RETURN QUERY
    SELECT array_position(shards.numbers, shard), size, skipped, decode(piece, 'base64')
    FROM patterns_cluster.send(shards.cluster, shards.numbers, statements, request, own_requests,
                               max_results, idle_limit => NULL);
EXCEPTION WHEN OTHERS OR query_canceled THEN
  GET STACKED DIAGNOSTICS
    detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT, context = PG_EXCEPTION_CONTEXT;
  place := array_position(shards.numbers, substring(context FROM '/\* shard (\d+) \*/')::int);
  -- The coordinator's own error. PL/Proxy has passed a cancel on already.
  IF SQLSTATE <> 'XX000' AND SQLERRM !~ '\] REMOTE ' THEN
    RAISE;
  END IF;
  PERFORM patterns_cluster.reconnect(shards, report => place IS NULL);
  PERFORM patterns_cluster.fail(shards, place,
    CASE WHEN place IS NULL AND SQLSTATE = 'XX000' THEN '08006' ELSE SQLSTATE END,
    SQLERRM, detail, hint);
END $$;
