\echo Use "ALTER EXTENSION pg_patterns_cluster UPDATE" to load this file. \quit

CREATE OR REPLACE FUNCTION patterns_cluster.greet(cluster text, numbers int[], idle_limit text DEFAULT NULL)
RETURNS text[] LANGUAGE plpgsql SET client_min_messages = error AS $$
DECLARE
  greeting CONSTANT text := $query$SELECT
    (SELECT pg_catalog.textsend(extnamespace::pg_catalog.regnamespace::pg_catalog.text)
     FROM pg_catalog.pg_extension
     WHERE extname OPERATOR(pg_catalog.=) 'pg_patterns'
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
      'pg_patterns is not available', '',
      'Run CREATE EXTENSION pg_patterns there, in a schema that the mapped user may use.');
  END IF;
  RETURN shards;
END $$;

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
                     pg_catalog.set_config(
                       'patterns_cluster.shard', (to_shards::int[])[1]::varchar, true),
                     pg_catalog.set_config('pg_patterns.max_results', result_limit::varchar, true),
                     pg_catalog.set_config('idle_session_timeout', idle_limit, false),
                     pg_catalog.set_config('array_nulls', 'on', true),
                     pg_catalog.set_config('client_min_messages', 'warning', true)
              OFFSET 0) AS prepared
        OFFSET 0) AS executed;
$$;

ALTER FUNCTION cluster_patternMatch(text, text, float8[], bigint, text, float8, float8, text[])
SUPPORT pg_patterns_row_estimate;
ALTER FUNCTION cluster_knn_join(
  text, text, text, bigint, text, float8, float8, text, boolean, text, text[])
SUPPORT pg_patterns_row_estimate;
ALTER FUNCTION cluster_mine_itemsets(
  text, text, float8, bigint, text, int, int, bigint, text[], text[])
SUPPORT pg_patterns_row_estimate;
ALTER FUNCTION cluster_mine_episodes(
  text, text, float8, bigint, anycompatible, anycompatible, anycompatible, boolean, text, boolean,
  boolean, int, int, bigint, text, text, text[])
SUPPORT pg_patterns_row_estimate;
