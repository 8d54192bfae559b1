-- Mining in two passes (Savasere, Omiecinski and Navathe, 1995). A count is the sum of the shards'
-- counts. So if each shard keeps quiet only about counts up to its "slack", and the slacks sum to
-- less than the threshold, then some shard proposes each frequent pattern.

-- One mining call, for itemsets or episodes alike. Calls lack their last arguments and the ")".
CREATE TYPE patterns_cluster.job AS (
  shards patterns_cluster.shards,
  input text,                 -- the arguments table_expr and params
  mine_call text,
  count_call text,
  sort_call text,             -- counts, and returns each pattern in the order of the items' type
  sequences text,             -- the aggregate for that column, if there is one
  anchor text[],              -- the items of `containing`, or the one of `starts_with`
  anchor_argument text,
  ends_with text,
  ordered boolean,
  repeats boolean,
  suffixes_are_frequent boolean,
  min_size int,
  max_size int,
  top_k bigint,
  populations bigint[],       -- each shard's n
  least_count bigint,
  items text[],               -- the frequent ones, in their type's order
  ranks jsonb,                -- for each of them, digits that sort as its type does
  respellings jsonb);         -- from any other spelling of one, such as 1.00, to that in `items`

CREATE TYPE patterns_cluster.pattern AS (items text[], count bigint, sequences bigint);

-- Slacks follow the shards' sizes, except that the tiniest need not mine at all.
CREATE FUNCTION patterns_cluster.slacks(populations bigint[], least_count bigint)
RETURNS bigint[] IMMUTABLE
RETURN ARRAY(
  WITH shard AS (
    SELECT n, place, sum(n) OVER (ORDER BY n, place) <= (least_count - 1) / 10 AS is_tiny
    FROM unnest(populations) WITH ORDINALITY AS shard (n, place))
  SELECT CASE WHEN is_tiny THEN n
              ELSE div((least_count - 1 - sum(n * is_tiny::int) OVER ()) * n,
                       sum(n * (NOT is_tiny)::int) OVER ()) END::bigint
  FROM shard ORDER BY place);

CREATE FUNCTION patterns_cluster.filters(job patterns_cluster.job) RETURNS text STABLE
RETURN concat(format(', min_size => %s, max_size => %s', job.min_size, job.max_size),
              job.anchor_argument, ', ends_with => ' || quote_literal(job.ends_with));

CREATE FUNCTION patterns_cluster.pattern_list() RETURNS text STABLE
RETURN format('pg_catalog.string_agg(head::pg_catalog.text, %L)', patterns_cluster.separator());

-- Has every shard count the listed patterns. With `sorted` they come back too, as it spells them.
CREATE FUNCTION patterns_cluster.ask_counts(job patterns_cluster.job, list text, sorted boolean)
RETURNS patterns_cluster.reply[]
RETURN patterns_cluster.ask(job.shards,
  format('%s, pg_catalog.array_agg(count), %s',
         CASE WHEN sorted THEN patterns_cluster.pattern_list() ELSE 'NULL' END, job.sequences),
  ARRAY[format('%s => %L)', CASE WHEN sorted THEN job.sort_call ELSE job.count_call END,
               patterns_cluster.listed_arrays())],
  list);

-- `candidates` are the texts of arrays. Sums are in float8, which is exact here and much faster.
CREATE FUNCTION patterns_cluster.keep_frequent(job patterns_cluster.job, candidates text[])
RETURNS SETOF patterns_cluster.pattern LANGUAGE plpgsql STRICT AS $$
DECLARE
  least_count CONSTANT float8 := job.least_count;
  replies patterns_cluster.reply[];
BEGIN
  IF cardinality(candidates) = 0 THEN
    RETURN;
  END IF;
  replies := patterns_cluster.ask_counts(
    job, array_to_string(candidates, patterns_cluster.separator()), sorted => false);
  RETURN QUERY
    SELECT candidate::text[], count::bigint, sequences::bigint
    FROM (SELECT place, sum(count::float8) AS count, sum(sequences::float8) AS sequences
          FROM (SELECT generate_series(1, cardinality(candidates)) AS place,
                       unnest(b::bigint[]) AS count, unnest(nullif(c, '')::bigint[]) AS sequences
                FROM unnest(replies)) AS tally
          GROUP BY place) AS total
    JOIN (SELECT generate_series(1, cardinality(candidates)) AS place,
                 unnest(candidates) AS candidate) AS listed USING (place)
    WHERE count >= least_count;
END $$;

-- Finds the frequent items. Only the shards know their type, so each spells and sorts all that any
-- proposes; those that take the same place are equal.
CREATE FUNCTION patterns_cluster.with_items(job patterns_cluster.job) RETURNS patterns_cluster.job
LANGUAGE plpgsql AS $$
DECLARE
  separator CONSTANT text := patterns_cluster.separator();
  replies patterns_cluster.reply[];
  proposed text[];
  agree boolean;
BEGIN
  replies := patterns_cluster.ask(job.shards, 'pg_catalog.array_agg(head[1]), NULL, NULL',
    ARRAY(SELECT format('%s, min_count => %s, max_size => 1)', job.mine_call, slack + 1)
          FROM unnest(patterns_cluster.slacks(job.populations, job.least_count)) AS slack));
  proposed := ARRAY(SELECT unnest(a::text[]) FROM unnest(replies) WHERE a <> ''
                    UNION SELECT unnest(job.anchor)
                    UNION SELECT job.ends_with WHERE job.ends_with IS NOT NULL);
  replies := patterns_cluster.ask_counts(job,
    array_to_string(ARRAY(SELECT ARRAY[item]::text FROM unnest(proposed) AS item) || proposed::text,
                    separator),
    sorted => true);

  WITH seen AS (
    SELECT shard, unnest(proposed) AS given, unnest(b::bigint[]) AS count,
           (unnest(string_to_array(a, separator))::text[])[1] AS spelling
    FROM unnest(replies)),
  sorted AS (
    SELECT shard, spelling, dense_rank() OVER (PARTITION BY shard ORDER BY min(place)) AS rank
    FROM unnest(replies),
         unnest(split_part(a, separator, -1)::text[]) WITH ORDINALITY AS item (spelling, place)
    GROUP BY shard, spelling),
  ranked AS (SELECT * FROM seen JOIN sorted USING (shard, spelling) WHERE given IS NOT NULL),
  item AS (
    SELECT rank, min(spelling COLLATE "C") FILTER (WHERE count > 0) COLLATE "default" AS name
    FROM (SELECT DISTINCT shard, rank, spelling, count FROM ranked) AS held
    GROUP BY rank HAVING sum(count) >= job.least_count)
  SELECT (SELECT count(DISTINCT (given, rank)) = cardinality(proposed) FROM ranked),
         ARRAY(SELECT name FROM item ORDER BY rank),
         (SELECT jsonb_object_agg(name, lpad(to_hex(rank), 8, '0')) FROM item),
         (SELECT jsonb_object_agg(other, name)
          FROM ranked JOIN item USING (rank), LATERAL (VALUES (given), (spelling)) AS v (other)
          WHERE other <> name)
  INTO agree, job.items, job.ranks, job.respellings;
  IF NOT agree THEN
    RAISE datatype_mismatch USING
      MESSAGE = format('the shards of cluster "%s" compare items differently',
                       (job.shards).cluster),
      HINT = 'Give the column one type and collation everywhere, with a cast or COLLATE "C".';
  END IF;
  RETURN job;
END $$;

-- The first pass. A small or skewed shard can have astronomically many patterns above its slack
-- when the union has few, so each may propose only so many; NULL says that one had more.
CREATE FUNCTION patterns_cluster.propose(job patterns_cluster.job, filters text)
RETURNS patterns_cluster.reply[] LANGUAGE plpgsql AS $$
DECLARE
  caps CONSTANT bigint[] := ARRAY(
    SELECT least(greatest(50000, 16 * n), 16000000 / cardinality(job.populations),
                 patterns_cluster.max_results())
    FROM unnest(job.populations) AS n);
  replies CONSTANT patterns_cluster.reply[] := patterns_cluster.ask(job.shards,
    format('%s, pg_catalog.array_agg(count), %s', patterns_cluster.pattern_list(), job.sequences),
    ARRAY(SELECT format('%s%s, min_count => %s, top_k => %s)',
                        job.mine_call, filters, slack + 1, cap + 1)
          FROM unnest(patterns_cluster.slacks(job.populations, job.least_count), caps)
               AS shard (slack, cap)));
BEGIN
  FOR place IN 1 .. cardinality(caps) LOOP
    IF cardinality(string_to_array(replies[place].b, ',')) > caps[place] THEN
      RETURN NULL;
    END IF;
  END LOOP;
  RETURN replies;
END $$;

-- The second pass. Only patterns that some shard kept quiet about, and whose counts there could
-- still make them frequent, need counting.
CREATE FUNCTION patterns_cluster.confirm(job patterns_cluster.job, replies patterns_cluster.reply[])
RETURNS SETOF patterns_cluster.pattern LANGUAGE plpgsql AS $$
DECLARE
  slacks CONSTANT float8[] := patterns_cluster.slacks(job.populations, job.least_count);
  all_slack CONSTANT float8 := (SELECT sum(slack) FROM unnest(slacks) AS slack);
  least_count CONSTANT float8 := job.least_count;
  respellings CONSTANT jsonb := job.respellings;
BEGIN
  RETURN QUERY
    WITH merged AS (
      SELECT CASE WHEN respellings IS NULL THEN pattern
                  ELSE ARRAY(SELECT coalesce(respellings ->> item, item)
                             FROM unnest(pattern::text[]) AS item)::text END AS pattern,
             sum(count::float8) AS count, sum(sequences::float8) AS sequences,
             all_slack - sum(slack) AS unheard
      FROM (SELECT slack, unnest(string_to_array(a, patterns_cluster.separator())) AS pattern,
                   unnest(b::bigint[]) AS count, unnest(nullif(c, '')::bigint[]) AS sequences
            FROM ROWS FROM (unnest(replies), unnest(slacks)) AS r (shard, a, b, c, skipped, slack)
            WHERE a <> '') AS proposal
      GROUP BY 1 HAVING sum(count::float8) + all_slack - sum(slack) >= least_count)
    SELECT pattern::text[], count::bigint, sequences::bigint FROM merged WHERE unheard = 0
    UNION ALL
    SELECT * FROM patterns_cluster.keep_frequent(
      job, ARRAY(SELECT pattern FROM merged WHERE unheard > 0));
END $$;

-- A count that top_k patterns are sure to reach: those that one shard likes best, counted on all.
CREATE FUNCTION patterns_cluster.count_of_top(job patterns_cluster.job) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
  favourites CONSTANT patterns_cluster.reply[] := patterns_cluster.ask(job.shards,
    patterns_cluster.pattern_list() || ', pg_catalog.count(*), pg_catalog.min(count)',
    ARRAY[format('%s%s, top_k => %s)', job.mine_call, patterns_cluster.filters(job), job.top_k)]);
  best CONSTANT text := (SELECT a FROM unnest(favourites) WHERE b::bigint = job.top_k
                         ORDER BY nullif(c, '')::bigint DESC LIMIT 1);
BEGIN
  job.least_count := 1;
  RETURN (SELECT min(count) FROM patterns_cluster.keep_frequent(
            job, string_to_array(best, patterns_cluster.separator())));
END $$;

