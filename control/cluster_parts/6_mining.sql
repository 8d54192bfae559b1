-- The mining functions, and the steps that they share.

-- The least count that passes both thresholds, by the plain functions' comparison.
CREATE FUNCTION patterns_cluster.least_count(n bigint, min_support float8, min_count bigint)
RETURNS bigint IMMUTABLE
RETURN greatest(1, min_count, (
  SELECT min(count)
  FROM generate_series(ceil(min_support * n)::bigint - 1, ceil(min_support * n)::bigint + 1)
       AS count
  WHERE count::float8 / nullif(n, 0) >= min_support));

CREATE FUNCTION patterns_cluster.frequent(
  job patterns_cluster.job, proposals patterns_cluster.reply[])
RETURNS SETOF patterns_cluster.pattern LANGUAGE sql AS $$
  SELECT * FROM patterns_cluster.confirm(job, proposals) WHERE proposals IS NOT NULL
  UNION ALL
  SELECT * FROM patterns_cluster.mine_by_levels(job) WHERE proposals IS NULL
$$;

-- Looking up ranks for each row is slow, so this finds a quicker way to the order of `items`.
CREATE FUNCTION patterns_cluster.item_order(items text[]) RETURNS text IMMUTABLE
RETURN CASE
  WHEN items = ARRAY(SELECT item FROM unnest(items) AS item ORDER BY item COLLATE "C") THEN 'bytes'
  WHEN EXISTS (SELECT FROM unnest(items) AS item WHERE item !~ '^(0|-?[1-9][0-9]{0,17})$')
    THEN 'ranks'
  WHEN items = ARRAY(SELECT item FROM unnest(items) AS item ORDER BY item::bigint) THEN 'integers'
  ELSE 'ranks' END;

-- A log of two columns is one sequence, which only one shard may hold. Only episode_occurrences
-- tells it from a log that has one named sequence on each shard.
CREATE FUNCTION patterns_cluster.check_sequences_are_named(job patterns_cluster.job) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  calls CONSTANT text[] := ARRAY(
    SELECT format('episode_occurrences(%s, episode => %L, frequency => ''sequences'')',
                  job.input, coalesce(nullif(a, ''), first_value(a) OVER (ORDER BY a DESC)))
    FROM unnest(patterns_cluster.ask(job.shards, patterns_cluster.pattern_list() || ', NULL, NULL',
                                     ARRAY[job.mine_call || ', top_k => 1, max_size => 1)']))
    ORDER BY shard);
BEGIN
  IF EXISTS (SELECT FROM unnest(patterns_cluster.ask(
               job.shards, 'pg_catalog.bool_or(head IS NULL), NULL, NULL', calls))
             WHERE a = 'true') THEN
    PERFORM patterns_cluster.refuse('one sequence on several shards',
      'Select (sequence, time, event), and keep each sequence on one shard.');
  END IF;
END $$;

-- The planner cannot know how many rows the lists hold, and must not copy them into its plans.
CREATE FUNCTION patterns_cluster.mine(
  job patterns_cluster.job, min_support float8, min_count bigint, function_name text,
  why_skipped text)
RETURNS TABLE (pattern text[], size int, count bigint, support float8, sequences bigint)
LANGUAGE plpgsql SET enable_nestloop = off SET enable_mergejoin = off SET enable_sort = off
SET jit = off SET plan_cache_mode = force_generic_plan SET array_nulls = on AS $$
#variable_conflict use_column
DECLARE
  replies patterns_cluster.reply[] := patterns_cluster.ask_counts(job, '{}', sorted => false);
  n bigint;
  ranks jsonb;
  item_order text;
  returned bigint;
BEGIN
  PERFORM patterns_cluster.note_skipped(function_name, sum(skipped), why_skipped)
  FROM unnest(replies);
  IF (SELECT count(*) FILTER (WHERE c = '{1}') > 1 AND bool_and(c IN ('{0}', '{1}'))
      FROM unnest(replies)) THEN
    PERFORM patterns_cluster.check_sequences_are_named(job);
  END IF;
  -- The empty pattern's count is n.
  job.populations := ARRAY(SELECT (b::bigint[])[1] FROM unnest(replies));
  n := (SELECT sum(population) FROM unnest(job.populations) AS population);
  job.least_count := least(patterns_cluster.least_count(n, min_support, min_count), n + 1);
  job.min_size := coalesce(job.min_size, 1);
  job.max_size := coalesce(job.max_size, 2147483647);
  IF job.top_k IS NOT NULL THEN
    job.least_count := greatest(job.least_count, patterns_cluster.count_of_top(job));
  END IF;

  replies := patterns_cluster.propose(job, patterns_cluster.filters(job));
  IF replies IS NULL AND job.top_k IS NULL THEN
    -- One shard's own rows may pass max_results, which it finds out far sooner than the levels do.
    PERFORM patterns_cluster.ask(job.shards, 'pg_catalog.count(*), NULL, NULL',
      ARRAY[format('%s%s, min_count => %s)',
                   job.mine_call, patterns_cluster.filters(job), job.least_count)],
      max_results => patterns_cluster.max_results());
  END IF;
  job := patterns_cluster.with_items(job);
  ranks := job.ranks;
  item_order := patterns_cluster.item_order(job.items);
  RETURN QUERY
    SELECT items, cardinality(items), count, count::float8 / n, sequences
    FROM patterns_cluster.frequent(job, replies)
    ORDER BY count DESC, cardinality(items),
             CASE item_order WHEN 'integers' THEN items::bigint[] END,
             CASE item_order WHEN 'bytes' THEN items END COLLATE "C",
             CASE item_order WHEN 'ranks' THEN
               (SELECT string_agg(ranks ->> item, '') FROM unnest(items) AS item) END COLLATE "C"
    LIMIT job.top_k;
  GET DIAGNOSTICS returned = ROW_COUNT;
  PERFORM patterns_cluster.check_mined(job, returned);
END $$;

CREATE FUNCTION cluster_mine_itemsets(
  cluster text, table_expr text, min_support float8 DEFAULT NULL, min_count bigint DEFAULT NULL,
  kind text DEFAULT 'all', min_size int DEFAULT 1, max_size int DEFAULT NULL,
  top_k bigint DEFAULT NULL, containing text[] DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS TABLE (itemset text[], size int, count bigint, support float8)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET extra_float_digits = 3 AS $$
DECLARE
  job patterns_cluster.job;
BEGIN
  PERFORM patterns_cluster.check_call(format('mine_itemsets(%L, %L, %L, %L, %L, %L, %L, %L)',
    patterns_cluster.in_place_of(table_expr, 'SELECT NULL::text[]'),
    min_support, min_count, kind, min_size, max_size, top_k, containing));
  IF lower(kind COLLATE "C") <> 'all' THEN
    PERFORM patterns_cluster.refuse(format('kind "%s"', kind),
      'Mine all itemsets, and narrow them with top_k, max_size or containing.');
  END IF;
  job.shards := patterns_cluster.open(cluster);
  job.input := format('%L, params => %L', table_expr, params);
  job.mine_call := 'mine_itemsets(' || job.input;
  job.count_call := format('count_itemsets(%s, itemsets_expr', job.input);
  job.sort_call := job.count_call;
  job.sequences := 'NULL';
  job.anchor := ARRAY(SELECT unnest(containing));
  job.anchor_argument := format(', containing => %L', containing);
  job.ordered := false;
  job.repeats := false;
  job.suffixes_are_frequent := true;
  job.min_size := min_size;
  job.max_size := max_size;
  job.top_k := top_k;
  RETURN QUERY
    SELECT mined.pattern, mined.size, mined.count, mined.support
    FROM patterns_cluster.mine(job, min_support, min_count, 'cluster_mine_itemsets',
                               'a NULL basket') AS mined;
END $$;
COMMENT ON FUNCTION cluster_mine_itemsets IS 'mine_itemsets on the union of a cluster''s shards';

-- A time column that suits the limits, for checking them before the shards' own is known.
CREATE FUNCTION patterns_cluster.stand_in_log(limits text[], limit_type regtype) RETURNS text
LANGUAGE plpgsql AS $$
BEGIN
  PERFORM limits::numeric[];
  RETURN CASE limit_type WHEN 'interval'::regtype THEN 'SELECT now(), NULL::text'
                         ELSE 'SELECT 0, NULL::text' END;
EXCEPTION WHEN data_exception THEN
  RETURN 'SELECT now(), NULL::text';
END $$;

CREATE FUNCTION cluster_mine_episodes(
  cluster text, table_expr text, min_support float8 DEFAULT NULL, min_count bigint DEFAULT NULL,
  max_span anycompatible DEFAULT NULL, min_gap anycompatible DEFAULT NULL,
  max_gap anycompatible DEFAULT NULL, contiguous boolean DEFAULT false,
  frequency text DEFAULT 'non_overlapped', ordered boolean DEFAULT true,
  repeats boolean DEFAULT true, min_size int DEFAULT 1, max_size int DEFAULT NULL,
  top_k bigint DEFAULT NULL, starts_with text DEFAULT NULL, ends_with text DEFAULT NULL,
  params text[] DEFAULT NULL)
RETURNS TABLE (episode text[], size int, count bigint, support float8, sequences bigint)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET extra_float_digits = 3
SET IntervalStyle = iso_8601 AS $$
DECLARE
  limit_type CONSTANT regtype := patterns_cluster.base_type(pg_typeof(max_span));
  counting CONSTANT text := format(
    'max_span => %2$L::%1$s, min_gap => %3$L::%1$s, max_gap => %4$L::%1$s, '
    'contiguous => %5$L, frequency => %6$L, ordered => %7$L',
    patterns_cluster.portable_type(limit_type), max_span, min_gap, max_gap, contiguous, frequency,
    ordered);
  counted CONSTANT text := lower(frequency COLLATE "C");
  job patterns_cluster.job;
BEGIN
  job.anchor_argument := format(', starts_with => %L', starts_with);
  PERFORM patterns_cluster.check_call(format(
    'mine_episodes(%L, %L, %L, %s, min_size => %L, max_size => %L, top_k => %L%s, ends_with => %L)',
    patterns_cluster.in_place_of(table_expr, patterns_cluster.stand_in_log(
      ARRAY[max_span::text, min_gap::text, max_gap::text], limit_type)),
    min_support, min_count, counting, min_size, max_size, top_k, job.anchor_argument, ends_with));
  job.shards := patterns_cluster.open(cluster);
  job.input := format('%L, params => %L', table_expr, params);
  job.mine_call := format('mine_episodes(%s, %s, repeats => %L', job.input, counting, repeats);
  job.count_call := format('count_episodes(%s, %s, episodes_expr', job.input, counting);
  job.sort_call := format('count_episodes(%s, frequency => %L, ordered => false, episodes_expr',
                          job.input, nullif(counted, 'minimal'));
  job.sequences := 'pg_catalog.array_agg(sequences)';
  job.anchor := array_remove(ARRAY[starts_with], NULL);
  job.ends_with := ends_with;
  job.ordered := ordered IS NOT false;
  job.repeats := repeats IS NOT false;
  job.suffixes_are_frequent := counted IS DISTINCT FROM 'minimal' AND starts_with IS NULL;
  job.min_size := min_size;
  job.max_size := max_size;
  job.top_k := top_k;
  RETURN QUERY
    SELECT *
    FROM patterns_cluster.mine(job, min_support, min_count, 'cluster_mine_episodes', 'a NULL');
END $$;
COMMENT ON FUNCTION cluster_mine_episodes IS 'mine_episodes on the union of a cluster''s shards';
