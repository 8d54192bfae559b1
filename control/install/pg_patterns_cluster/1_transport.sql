\echo Use "CREATE EXTENSION pg_patterns_cluster" to load this file. \quit

-- Calling a function of pg_patterns on every shard, and naming the shard that fails.
--
-- Everything runs with the caller's rights. The library calls open() and exchange(), which fix the
-- settings that the other helpers depend on. A query for a shard qualifies all of its names.
CREATE SCHEMA patterns_cluster;
COMMENT ON SCHEMA patterns_cluster IS 'the internals of pg_patterns_cluster';
GRANT USAGE ON SCHEMA patterns_cluster TO PUBLIC;

-- Each array has an element for each shard. `schemas` says where it has pg_patterns.
CREATE TYPE patterns_cluster.shards AS (cluster text, numbers int[], labels text[], schemas text[]);

-- A reply is a string of `size` bytes. It comes in pieces, in base64, since libpq keeps a buffer
-- for the longest row that it has seen. `skipped` counts the input rows that the shard left out.
CREATE TYPE patterns_cluster.reply AS (shard int, skipped bigint, size bigint, piece text);

-- PL/Proxy checks USAGE only when it loads a cluster, and so misses a lost role membership.
CREATE FUNCTION patterns_cluster.permitted(cluster text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF EXISTS (SELECT FROM pg_foreign_server
             WHERE srvname = cluster AND NOT has_server_privilege(oid, 'USAGE')) THEN
    RAISE insufficient_privilege USING
      MESSAGE = format('permission denied for foreign server %s', cluster),
      HINT = 'Its owner can GRANT USAGE ON FOREIGN SERVER.';
  END IF;
  RETURN cluster;
END $$;

-- Runs each shard's statement, all at the same time. PL/Proxy sends only fixed SQL, and a shard has
-- none of our functions to receive it, so query_to_xml executes the statement. The bulk passes in
-- and out through settings that end with the transaction, which keeps it out of XML and of errors.
-- PL/Proxy casts arguments by unqualified names, and no search_path can redefine varchar.
CREATE FUNCTION patterns_cluster.send(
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

-- `query` gives one bytea. If that is empty or longer than `allowance`, its only piece is a blank.
-- The comment comes back in an error's context.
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

CREATE FUNCTION patterns_cluster.no_requests(numbers int[]) RETURNS text[] IMMUTABLE
RETURN array_fill(''::text, ARRAY[cardinality(numbers)]);

-- Finds pg_patterns, and makes the shard stop working as soon as its connection closes. PL/Proxy
-- closes any connection that is still busy before it uses it again, with a notice.
CREATE FUNCTION patterns_cluster.greet(cluster text, numbers int[], idle_limit text DEFAULT NULL)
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

-- Raises an error of PL/Proxy's in the words of the shard. `place` is NULL if that is unknown.
CREATE FUNCTION patterns_cluster.fail(
  shards patterns_cluster.shards, place int, code text, message text, detail text, hint text)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  message := format('%s of cluster "%s": %s', coalesce(shards.labels[place], 'a shard'),
    shards.cluster,
    rtrim(regexp_replace(message, '^.*?(\] REMOTE [^:]*?|\] PQ\w+?|\(\d\)(?!: \[)): ', ''), E'\n'));
  detail := regexp_replace(detail, '^Remote detail: ', '');
  hint := regexp_replace(hint, '^Remote hint: ', '');
  -- RAISE has no way to leave out a field that turns out to be empty.
  IF detail <> '' AND hint <> '' THEN
    RAISE USING ERRCODE = code, MESSAGE = message, DETAIL = detail, HINT = hint;
  ELSIF detail <> '' THEN
    RAISE USING ERRCODE = code, MESSAGE = message, DETAIL = detail;
  ELSIF hint <> '' THEN
    RAISE USING ERRCODE = code, MESSAGE = message, HINT = hint;
  END IF;
  RAISE USING ERRCODE = code, MESSAGE = message;
END $$;

-- PL/Proxy does not say whose connection failed, so this tries each shard alone. That also ends
-- whatever the others are still doing. With `report`, it raises the first shard's error.
CREATE FUNCTION patterns_cluster.reconnect(shards patterns_cluster.shards, report boolean)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  failed int;
  message text;
BEGIN
  FOR place IN 1 .. cardinality(shards.numbers) LOOP
    -- The first try may only find out that an old connection is dead.
    FOR attempt IN 1 .. 2 LOOP
      BEGIN
        PERFORM patterns_cluster.greet(shards.cluster, shards.numbers[place:place]);
        EXIT;
      EXCEPTION WHEN OTHERS THEN
        IF attempt = 2 AND failed IS NULL THEN
          failed := place;
          message := SQLERRM;
        END IF;
      END;
    END LOOP;
  END LOOP;
  IF report AND failed IS NOT NULL THEN
    PERFORM patterns_cluster.fail(shards, failed, '08001', message, '',
      'Check that the server is up, its connection string, and the user mapping.');
  END IF;
END $$;

-- The connection strings of a foreign server, or of a cluster that functions define.
CREATE FUNCTION patterns_cluster.partitions(cluster text)
RETURNS TABLE (number int, connection text) LANGUAGE plpgsql AS $$
BEGIN
  RETURN QUERY
    SELECT substring(option_name FROM '\d+$')::int, option_value
    FROM pg_foreign_server, pg_options_to_table(srvoptions)
    WHERE srvname = cluster AND option_name ~ '^(p|partition_)\d+$';
  IF FOUND THEN
    RETURN;
  ELSIF to_regprocedure('plproxy.get_cluster_partitions(text)') IS NULL THEN
    RAISE undefined_object USING
      MESSAGE = format('PL/Proxy cluster "%s" does not exist', cluster),
      HINT = 'Define it with CREATE SERVER ... FOREIGN DATA WRAPPER plproxy.';
  END IF;
  RETURN QUERY
    SELECT place::int - 1, listed
    FROM plproxy.get_cluster_partitions(cluster) WITH ORDINALITY AS partition (listed, place);
END $$;

CREATE FUNCTION patterns_cluster.open(cluster text) RETURNS patterns_cluster.shards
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

-- Has each shard run its query, which calls a function of pg_patterns and gives one bytea. It finds
-- `request`, followed by its own, in the setting patterns_cluster.request. Returns the pieces of the
-- replies in order; work_mem limits how many of them wait in memory.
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

