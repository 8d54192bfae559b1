-- Matching: each shard returns its best rows, and the coordinator merges them.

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
    ARRAY[format('patternMatch(%L, %s)', table_expr, options)]);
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
  caller_path text, cluster text, table_expr text, query_expr text, k bigint, metric text,
  max_distance float8, smoothing float8, scale text, exclude_self boolean, missing text,
  params text[])
RETURNS TABLE (query_id bigint, id bigint, rank bigint, distance float8)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET extra_float_digits = 3 AS $$
#variable_conflict use_column
DECLARE
  options CONSTANT text := format('%L, %L, %L, %L, %L, %L, %L',
    k, metric, max_distance, smoothing, scale, exclude_self, missing);
  best CONSTANT bigint := coalesce(k, CASE WHEN max_distance IS NULL THEN 5 END);
  shards patterns_cluster.shards;
  given record;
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
    patterns_cluster.in_place_of(table_expr, 'SELECT 0, 0'),
    patterns_cluster.in_place_of(query_expr, 'SELECT 0, 0'), options));
  PERFORM patterns_cluster.check_join_options(metric, scale, missing);
  PERFORM patterns_cluster.check_query(query_expr, params, caller_path,
    takes_nominals => lower(metric COLLATE "C") = 'mixed_euclidean' IS TRUE);
  shards := patterns_cluster.open(cluster);

  given := patterns_cluster.read_queries(query_expr, params, caller_path);
  left_out := patterns_cluster.check_rows(
    array_to_string(given.queries, patterns_cluster.separator()), given.select_list, options);
  queries := patterns_cluster.number_queries(given.queries, exclude_self);

  call := format('knn_join(%L, %L, %s, %L)', table_expr,
    patterns_cluster.unpacking(given.select_list, patterns_cluster.listed_arrays()),
    options, params);
  FOR this IN 1 .. (SELECT coalesce(max(round), 1) FROM unnest(queries)) LOOP
    SELECT coalesce(string_agg(fields, patterns_cluster.separator()), '') INTO request
    FROM unnest(queries) WHERE round = this;
    answer := patterns_cluster.ask(shards,
      'pg_catalog.array_agg(head), pg_catalog.array_agg(id), pg_catalog.array_agg(distance)',
      ARRAY[call], request, patterns_cluster.max_results());
    replies := replies || answer;
    rounds := rounds || array_fill(this, ARRAY[cardinality(answer)]);
    CONTINUE WHEN this > 1;
    -- A shard counts the queries that it left out along with its own rows.
    IF left_out > 0 THEN
      left_out := left_out
        - cardinality(answer) * patterns_cluster.check_rows(request, given.select_list, options);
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
  IF k IS NULL THEN
    PERFORM patterns_cluster.check_result_size(returned, 'Give k, lower max_distance');
  END IF;
END $$;

-- The body is bound now, so it can run under the caller's search_path, which query_expr needs.
CREATE FUNCTION cluster_knn_join(
  cluster text, table_expr text, query_expr text, k bigint DEFAULT NULL, metric text DEFAULT 'l2',
  max_distance float8 DEFAULT NULL, smoothing float8 DEFAULT 0, scale text DEFAULT 'none',
  exclude_self boolean DEFAULT false, missing text DEFAULT 'impute', params text[] DEFAULT NULL)
RETURNS TABLE (query_id bigint, id bigint, rank bigint, distance float8)
BEGIN ATOMIC
  SELECT * FROM patterns_cluster.knn_join(pg_catalog.current_setting('search_path'), cluster,
    table_expr, query_expr, k, metric, max_distance, smoothing, scale, exclude_self, missing,
    params);
END;
COMMENT ON FUNCTION cluster_knn_join IS 'knn_join on the union of a cluster''s shards';

