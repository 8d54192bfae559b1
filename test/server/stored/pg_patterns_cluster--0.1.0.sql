\echo Use "CREATE EXTENSION pg_patterns_cluster" to load this file. \quit

-- Calling a function of pg_patterns on every shard, and naming the shard that fails.
--
-- Everything runs with the caller's rights. The public functions fix search_path for the helpers in
-- this schema; a query that runs under any other search_path qualifies all of its names.
CREATE SCHEMA patterns_cluster;
COMMENT ON SCHEMA patterns_cluster IS 'the internals of pg_patterns_cluster';
GRANT USAGE ON SCHEMA patterns_cluster TO PUBLIC;

-- Each array has an element for each shard. `schemas` says where it has pg_patterns.
CREATE TYPE patterns_cluster.shards AS (cluster text, numbers int[], labels text[], schemas text[]);

-- Up to three aggregates over a shard's rows, as text, and how many input rows it left out.
CREATE TYPE patterns_cluster.reply AS (shard int, a text, b text, c text, skipped bigint);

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
         pg_catalog.current_setting('patterns_cluster.a') AS a,
         pg_catalog.current_setting('patterns_cluster.b') AS b,
         pg_catalog.current_setting('patterns_cluster.c') AS c,
         pg_catalog.current_setting('patterns_cluster.skipped')::bigint AS skipped
  FROM (SELECT pg_catalog.query_to_xml((statements::pg_catalog.text[])[1], false, true, '')
        FROM (SELECT pg_catalog.set_config('patterns_cluster.request', pg_catalog.textcat(
                       request, (own_requests::pg_catalog.text[])[1]), true),
                     pg_catalog.set_config('pg_patterns.max_results', result_limit::varchar, true),
                     pg_catalog.set_config('idle_session_timeout', idle_limit, false),
                     pg_catalog.set_config('extra_float_digits', '3', true),
                     pg_catalog.set_config('client_min_messages', 'warning', true)
              OFFSET 0) AS prepared
        OFFSET 0) AS executed;
$$;

-- `query` gives one row of up to three values. The comment comes back in an error's context.
CREATE FUNCTION patterns_cluster.statement(shard int, query text, skipped text) RETURNS text STABLE
RETURN format($$/* shard %s */ SELECT
  pg_catalog.set_config('patterns_cluster.a', a::pg_catalog.text, true) IS NULL AS a,
  pg_catalog.set_config('patterns_cluster.b', b::pg_catalog.text, true) IS NULL AS b,
  pg_catalog.set_config('patterns_cluster.c', c::pg_catalog.text, true) IS NULL AS c,
  pg_catalog.set_config('patterns_cluster.skipped', (%s)::pg_catalog.text, true) IS NULL AS d
  FROM (%s) AS reply (a, b, c)$$, shard, skipped, query);

CREATE FUNCTION patterns_cluster.no_requests(numbers int[]) RETURNS text[] IMMUTABLE
RETURN array_fill(''::text, ARRAY[cardinality(numbers)]);

-- Finds pg_patterns, and makes the shard stop working as soon as its connection closes. PL/Proxy
-- closes any connection that is still busy before it uses it again, with a notice.
CREATE FUNCTION patterns_cluster.greet(cluster text, numbers int[], idle_limit text DEFAULT NULL)
RETURNS text[] LANGUAGE plpgsql SET client_min_messages = error AS $$
DECLARE
  greeting CONSTANT text := $query$SELECT
    (SELECT extnamespace::pg_catalog.regnamespace FROM pg_catalog.pg_extension
     WHERE extname OPERATOR(pg_catalog.=) 'pg_patterns'
       AND pg_catalog.has_schema_privilege(extnamespace, 'USAGE')),
    pg_catalog.set_config('client_connection_check_interval', '100ms', false), NULL$query$;
  statements CONSTANT text[] :=
    ARRAY(SELECT patterns_cluster.statement(number, greeting, '0') FROM unnest(numbers) AS number);
BEGIN
  RETURN ARRAY(
    SELECT a FROM patterns_cluster.send(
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
LANGUAGE plpgsql AS $$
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

-- Has each shard compute `aggregates` over a call of a function of pg_patterns, whose first column
-- is then named `head`. The call finds `request`, followed by the shard's own, in the setting
-- patterns_cluster.request. The replies come in order.
CREATE FUNCTION patterns_cluster.ask(
  shards patterns_cluster.shards, aggregates text, call text, request text DEFAULT '',
  max_results int DEFAULT 2147483647, own_requests text[] DEFAULT NULL)
RETURNS patterns_cluster.reply[] LANGUAGE plpgsql AS $$
DECLARE
  statements CONSTANT text[] := ARRAY(
    SELECT patterns_cluster.statement(number,
      format('SELECT %s FROM %s.%s AS result (head)', aggregates, schema, call),
      format('SELECT rows_skipped FROM %s.pg_patterns_last_run()', schema))
    FROM unnest(shards.numbers, shards.schemas) AS shard (number, schema));
  replies patterns_cluster.reply[];
  reply patterns_cluster.reply;
  place int;
  detail text;
  hint text;
  context text;
BEGIN
  -- If a shard cancels its own statement, PL/Proxy may wait for ever for one more byte from it. So
  -- it gets an idle timeout, which a statement that succeeds takes back.
  PERFORM patterns_cluster.greet(shards.cluster, shards.numbers, idle_limit => '5s');
  FOR reply IN
    SELECT * FROM patterns_cluster.send(
      shards.cluster, shards.numbers, statements, request,
      coalesce(own_requests, patterns_cluster.no_requests(shards.numbers)), max_results,
      idle_limit => NULL)
  LOOP
    replies[array_position(shards.numbers, reply.shard)] := reply;
  END LOOP;
  RETURN replies;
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

-- Matching: each shard returns its best rows, and the coordinator merges them.

-- Runs a plain function here, on a table without rows, so that a bad argument gets that function's
-- own error before any shard starts. Returns how many rows it left out.
CREATE FUNCTION patterns_cluster.check_call(call text, params text[] DEFAULT NULL) RETURNS bigint
LANGUAGE plpgsql SET client_min_messages = warning SET pg_patterns.device = cpu AS $$
DECLARE
  home CONSTANT regnamespace :=
    (SELECT extnamespace FROM pg_extension WHERE extname = 'pg_patterns');
  skipped bigint;
BEGIN
  EXECUTE format('SELECT count(*) FROM %s.%s', home, call) USING params;
  EXECUTE format('SELECT rows_skipped FROM %s.pg_patterns_last_run()', home) INTO skipped;
  RETURN skipped;
END $$;

-- Gives `stand_in` for check_call, unless the error for a NULL table expression is due.
CREATE FUNCTION patterns_cluster.in_place_of(table_expr text, stand_in text) RETURNS text IMMUTABLE
RETURN CASE WHEN table_expr IS NOT NULL THEN stand_in || ' WHERE false' END;

CREATE FUNCTION patterns_cluster.refuse(what text, advice text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  RAISE feature_not_supported USING
    MESSAGE = format('%s is not supported on a cluster', what), HINT = advice;
END $$;

CREATE FUNCTION patterns_cluster.max_results() RETURNS int STABLE
RETURN current_setting('pg_patterns.max_results')::int;

CREATE FUNCTION patterns_cluster.note_skipped(function_name text, skipped numeric, reason text)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF skipped > 0 THEN
    RAISE NOTICE '% left out % % with %',
      function_name, skipped, CASE skipped WHEN 1 THEN 'row' ELSE 'rows' END, reason;
  END IF;
END $$;

CREATE FUNCTION patterns_cluster.why_unmatched(metric text) RETURNS text IMMUTABLE
RETURN CASE
  WHEN lower(metric COLLATE "C") = 'mixed_euclidean' THEN 'a NULL id'
  WHEN lower(metric COLLATE "C") IN ('kl', 'jensen_shannon')
    THEN 'a NULL id, a NULL feature or a sum of 0'
  ELSE 'a NULL id or feature' END;

CREATE FUNCTION cluster_patternMatch(
  cluster text, table_expr text, pattern float8[], k bigint DEFAULT NULL, metric text DEFAULT 'l2',
  max_distance float8 DEFAULT NULL, smoothing float8 DEFAULT 0, params text[] DEFAULT NULL)
RETURNS TABLE (id bigint, distance float8)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET extra_float_digits = 3 AS $$
DECLARE
  options CONSTANT text :=
    format('%L, %L, %L, %L, %L, %L', pattern, k, metric, max_distance, smoothing, params);
  replies patterns_cluster.reply[];
BEGIN
  PERFORM patterns_cluster.check_call(format('patternMatch(%L, %s)',
    patterns_cluster.in_place_of(table_expr, 'SELECT 0, NULL::float8[]'), options));
  replies := patterns_cluster.ask(patterns_cluster.open(cluster),
    'pg_catalog.array_agg(head), pg_catalog.array_agg(distance), NULL',
    format('patternMatch(%L, %s)', table_expr, options));
  PERFORM patterns_cluster.note_skipped('cluster_patternmatch', sum(skipped),
                                        patterns_cluster.why_unmatched(metric))
  FROM unnest(replies);
  RETURN QUERY
    SELECT unnest(a::bigint[]), unnest(b::float8[]) FROM unnest(replies) WHERE a <> ''
    ORDER BY 2, 1 LIMIT k;
END $$;
COMMENT ON FUNCTION cluster_patternMatch IS 'patternMatch on the union of a cluster''s shards';

CREATE FUNCTION patterns_cluster.check_join_options(metric text, scale text, missing text)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF lower(scale COLLATE "C") <> 'none' THEN
    PERFORM patterns_cluster.refuse(format('scale "%s"', scale),
      'Each shard would fit its own. Scale the features in both table expressions.');
  ELSIF lower(metric COLLATE "C") = 'gower' THEN
    PERFORM patterns_cluster.refuse('metric "gower"',
      'Each shard would use its own ranges. Use mixed_euclidean on scaled features.');
  ELSIF lower(metric COLLATE "C") = 'mixed_euclidean'
        AND lower(missing COLLATE "C") IS DISTINCT FROM 'skip' THEN
    PERFORM patterns_cluster.refuse('imputing',
      'Each shard would use its own means. Pass missing => ''skip'', or fill NULLs with coalesce.');
  END IF;
END $$;

-- Gives each row of query_expr as the text of a text[], and the select list that turns such an
-- array, named `fields`, back into the row.
CREATE FUNCTION patterns_cluster.read_queries(query_expr text, metric text, params text[])
RETURNS TABLE (queries text[], select_list text)
AS 'MODULE_PATHNAME', 'pgp_cluster_read_queries' LANGUAGE c STABLE ROWS 1
SET pg_patterns.device = cpu;

-- Three quotes never occur in an array's text, so they part the arrays of a list without escapes.
CREATE FUNCTION patterns_cluster.separator() RETURNS text IMMUTABLE RETURN '"""';

-- An expression, in a query of its own, that reads the arrays listed in `source`.
CREATE FUNCTION patterns_cluster.listed_arrays(
  source text DEFAULT $$pg_catalog.current_setting('patterns_cluster.request')$$)
RETURNS text STABLE
RETURN format('SELECT pg_catalog.unnest(pg_catalog.string_to_array(%s, %L))::pg_catalog.text[]',
              source, patterns_cluster.separator());

-- A query as it travels. Shards answer by `sent_id`, so that is unique within a `round`.
CREATE TYPE patterns_cluster.query AS (
  place bigint, id bigint, sent_id bigint, round bigint, fields text);

-- Queries that share an id travel under their places instead, unless exclude_self needs the ids.
CREATE FUNCTION patterns_cluster.number_queries(queries text[], exclude_self boolean)
RETURNS patterns_cluster.query[] STABLE
RETURN ARRAY(
  WITH given AS (
    SELECT place, substring(fields FROM '^\{(-?\d+),')::bigint AS id, fields
    FROM unnest(queries) WITH ORDINALITY AS query (fields, place)
    WHERE NOT starts_with(fields, '{NULL,')),
  sent AS (
    SELECT *, CASE WHEN exclude_self OR (SELECT count(*) = count(DISTINCT id) FROM given)
                   THEN id ELSE place END AS sent_id
    FROM given)
  SELECT ROW(place, id, sent_id, row_number() OVER (PARTITION BY sent_id ORDER BY place),
             '{' || sent_id || substr(fields, strpos(fields, ',')))::patterns_cluster.query
  FROM sent);

CREATE FUNCTION patterns_cluster.unpacking(select_list text, arrays text) RETURNS text STABLE
RETURN format('SELECT %s FROM (%s OFFSET 0) AS query (fields)', select_list, arrays);

-- Checks packed queries, and returns how many of them knn_join leaves out.
CREATE FUNCTION patterns_cluster.check_rows(request text, select_list text, options text)
RETURNS bigint
RETURN patterns_cluster.check_call(
  format('knn_join(%L, %L, %s, $1)',
         patterns_cluster.unpacking(select_list, 'SELECT NULL::text[] WHERE false'),
         patterns_cluster.unpacking(select_list, patterns_cluster.listed_arrays('$1')), options),
  ARRAY[request]);

CREATE FUNCTION patterns_cluster.knn_join(
  cluster text, table_expr text, given text[], select_list text, k bigint, metric text,
  max_distance float8, smoothing float8, scale text, exclude_self boolean, missing text,
  params text[])
RETURNS TABLE (query_id bigint, id bigint, rank bigint, distance float8)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_column
DECLARE
  options CONSTANT text := format('%L, %L, %L, %L, %L, %L, %L',
    k, metric, max_distance, smoothing, scale, exclude_self, missing);
  best CONSTANT bigint := coalesce(k, CASE WHEN max_distance IS NULL THEN 5 END);
  shards patterns_cluster.shards;
  queries patterns_cluster.query[];
  call text;
  request text;
  answer patterns_cluster.reply[];
  replies patterns_cluster.reply[];
  rounds int[];
  left_out bigint;
  returned bigint;
BEGIN
  PERFORM patterns_cluster.check_call(format('knn_join(%L, %L, %s)',
    patterns_cluster.in_place_of(table_expr, 'SELECT 0, 0'), 'SELECT 0, 0', options));
  PERFORM patterns_cluster.check_join_options(metric, scale, missing);
  shards := patterns_cluster.open(cluster);

  left_out := patterns_cluster.check_rows(
    array_to_string(given, patterns_cluster.separator()), select_list, options);
  queries := patterns_cluster.number_queries(given, exclude_self);

  call := format('knn_join(%L, %L, %s, %L)', table_expr,
    patterns_cluster.unpacking(select_list, patterns_cluster.listed_arrays()),
    options, params);
  FOR this IN 1 .. (SELECT coalesce(max(round), 1) FROM unnest(queries)) LOOP
    SELECT coalesce(string_agg(fields, patterns_cluster.separator()), '') INTO request
    FROM unnest(queries) WHERE round = this;
    answer := patterns_cluster.ask(shards,
      'pg_catalog.array_agg(head), pg_catalog.array_agg(id), pg_catalog.array_agg(distance)',
      call, request, patterns_cluster.max_results());
    replies := replies || answer;
    rounds := rounds || array_fill(this, ARRAY[cardinality(answer)]);
    CONTINUE WHEN this > 1;
    -- A shard counts the queries that it left out along with its own rows.
    IF left_out > 0 THEN
      left_out := left_out
        - cardinality(answer) * patterns_cluster.check_rows(request, select_list, options);
    END IF;
    PERFORM patterns_cluster.note_skipped('cluster_knn_join', left_out + sum(skipped),
                                          patterns_cluster.why_unmatched(metric))
    FROM unnest(answer);
  END LOOP;

  RETURN QUERY
    SELECT query_id, id, rank, distance
    FROM (SELECT query.id AS query_id, place, hit.id, distance,
                 row_number() OVER (PARTITION BY query.id, place ORDER BY distance, hit.id) AS rank
          FROM (SELECT round, unnest(a::bigint[]) AS sent_id, unnest(b::bigint[]) AS id,
                       unnest(c::float8[]) AS distance
                FROM ROWS FROM (unnest(replies), unnest(rounds))
                     AS r (shard, a, b, c, skipped, round)
                WHERE a <> '') AS hit
          JOIN unnest(queries) AS query USING (round, sent_id)) AS ranked
    WHERE best IS NULL OR rank <= best
    ORDER BY query_id, place, rank;
  GET DIAGNOSTICS returned = ROW_COUNT;
  IF k IS NULL AND returned > patterns_cluster.max_results() THEN
    RAISE program_limit_exceeded USING
      MESSAGE = format('the result has more than %s rows', patterns_cluster.max_results()),
      HINT = 'Give k, lower max_distance, or raise pg_patterns.max_results.';
  END IF;
END $$;

-- The body is bound now, so query_expr can have the caller's search_path, and STABLE gives it the
-- caller's snapshot.
CREATE FUNCTION cluster_knn_join(
  cluster text, table_expr text, query_expr text, k bigint DEFAULT NULL, metric text DEFAULT 'l2',
  max_distance float8 DEFAULT NULL, smoothing float8 DEFAULT 0, scale text DEFAULT 'none',
  exclude_self boolean DEFAULT false, missing text DEFAULT 'impute', params text[] DEFAULT NULL)
RETURNS TABLE (query_id bigint, id bigint, rank bigint, distance float8)
STABLE SET extra_float_digits = 3
BEGIN ATOMIC
  SELECT joined.*
  FROM patterns_cluster.read_queries(query_expr, metric, params) AS given,
       patterns_cluster.knn_join(cluster, table_expr, given.queries, given.select_list, k, metric,
         max_distance, smoothing, scale, exclude_self, missing, params) AS joined;
END;
COMMENT ON FUNCTION cluster_knn_join IS 'knn_join on the union of a cluster''s shards';

-- Mining. The coordinator is C++, and talks to the shards' pg_patterns_shard_* functions.

CREATE FUNCTION patterns_cluster.exchange(
  shards patterns_cluster.shards, call text, requests text[], max_results int)
RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
  replies CONSTANT patterns_cluster.reply[] :=
    patterns_cluster.ask(shards, 'head, NULL, NULL', call, '', max_results, requests);
BEGIN
  RETURN ARRAY(SELECT a FROM unnest(replies));
END $$;

CREATE FUNCTION cluster_mine_itemsets(
  cluster text, table_expr text, min_support float8 DEFAULT NULL, min_count bigint DEFAULT NULL,
  kind text DEFAULT 'all', min_size int DEFAULT 1, max_size int DEFAULT NULL,
  top_k bigint DEFAULT NULL, containing text[] DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS TABLE (itemset text[], size int, count bigint, support float8)
AS 'MODULE_PATHNAME', 'pgp_cluster_mine_itemsets' LANGUAGE c
SET search_path = pg_catalog, pg_temp SET pg_patterns.device = cpu;
COMMENT ON FUNCTION cluster_mine_itemsets IS 'mine_itemsets on the union of a cluster''s shards';

CREATE FUNCTION cluster_mine_episodes(
  cluster text, table_expr text, min_support float8 DEFAULT NULL, min_count bigint DEFAULT NULL,
  max_span anycompatible DEFAULT NULL, min_gap anycompatible DEFAULT NULL,
  max_gap anycompatible DEFAULT NULL, contiguous boolean DEFAULT false,
  frequency text DEFAULT 'non_overlapped', ordered boolean DEFAULT true,
  repeats boolean DEFAULT true, min_size int DEFAULT 1, max_size int DEFAULT NULL,
  top_k bigint DEFAULT NULL, starts_with text DEFAULT NULL, ends_with text DEFAULT NULL,
  params text[] DEFAULT NULL)
RETURNS TABLE (episode text[], size int, count bigint, support float8, sequences bigint)
AS 'MODULE_PATHNAME', 'pgp_cluster_mine_episodes' LANGUAGE c
SET search_path = pg_catalog, pg_temp SET pg_patterns.device = cpu
SET extra_float_digits = 3 SET IntervalStyle = postgres;
COMMENT ON FUNCTION cluster_mine_episodes IS 'mine_episodes on the union of a cluster''s shards';
