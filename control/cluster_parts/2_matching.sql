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
COMMENT ON FUNCTION cluster_patternMatch(text, text, float8[], bigint, text, float8, float8, text[])
IS 'patternMatch on the union of a cluster''s shards';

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
COMMENT ON FUNCTION cluster_knn_join(
  text, text, text, bigint, text, float8, float8, text, boolean, text, text[])
IS 'knn_join on the union of a cluster''s shards';

