-- Mining level by level (Count Distribution; Agrawal and Shafer, 1996), for when a shard has too
-- much to propose. Only what is frequent in the union grows, so no single shard can derail it.

-- The texts of the patterns one item longer than those of `level` that may be frequent. Each is the
-- anchor and a "rest". Two rests that overlap in all but their ends make a longer one; where a
-- frequent episode's suffix need not be frequent, any frequent item may follow.
CREATE FUNCTION patterns_cluster.open_candidates(
  job patterns_cluster.job, level patterns_cluster.pattern[], rest_size int)
RETURNS refcursor LANGUAGE plpgsql AS $$
DECLARE
  candidates refcursor;
  anchor CONSTANT text[] := job.anchor;
  ranks CONSTANT jsonb := job.ranks;
  ordered CONSTANT boolean := job.ordered;
  repeats CONSTANT boolean := job.repeats;
  overlaps_by CONSTANT int := CASE WHEN job.suffixes_are_frequent THEN rest_size - 1 ELSE -1 END;
BEGIN
  OPEN candidates NO SCROLL FOR
    WITH parent AS MATERIALIZED (
      SELECT items,
             CASE WHEN ordered OR anchor = '{}' THEN items[cardinality(anchor) + 1:]
                  ELSE ARRAY(SELECT item FROM unnest(items) AS item WHERE item <> ALL (anchor))
             END AS rest
      FROM unnest(level)),
    ending AS (
      SELECT rest[:overlaps_by] AS overlap, rest[rest_size] AS item FROM parent
      WHERE overlaps_by >= 0
      UNION ALL
      SELECT '{}', unnest(job.items) WHERE overlaps_by < 0)
    SELECT CASE WHEN ordered OR anchor = '{}' THEN items || item
                ELSE ARRAY(SELECT member FROM unnest(items || item) AS member
                           ORDER BY ranks ->> member COLLATE "C") END::text
    FROM parent JOIN ending ON overlap = rest[rest_size - overlaps_by + 1:]
    WHERE (repeats OR item <> ALL (items))
      AND (ordered OR rest_size <> 1 OR ranks ->> rest[1] <= ranks ->> item COLLATE "C")
      AND (ordered OR rest_size < 2 OR rest[:rest_size - 1] || item IN (SELECT rest FROM parent));
  RETURN candidates;
END $$;

CREATE FUNCTION patterns_cluster.next_batch(candidates refcursor, batch_size int) RETURNS text[]
LANGUAGE plpgsql AS $$
DECLARE
  batch text[] := '{}';
  candidate text;
BEGIN
  FOR place IN 1 .. batch_size LOOP
    FETCH candidates INTO candidate;
    EXIT WHEN NOT FOUND;
    batch[place] := candidate;
  END LOOP;
  RETURN batch;
END $$;

CREATE FUNCTION patterns_cluster.results_of(
  job patterns_cluster.job, level patterns_cluster.pattern[], size int)
RETURNS patterns_cluster.pattern[] IMMUTABLE
RETURN ARRAY(SELECT pattern FROM unnest(level) AS pattern
             WHERE size >= job.min_size AND (job.ends_with IS NULL OR items[size] = job.ends_with));

-- The frequent patterns of `size` items, given those of one less and how many results there are.
CREATE FUNCTION patterns_cluster.next_level(
  job patterns_cluster.job, level patterns_cluster.pattern[], size int, results bigint)
RETURNS patterns_cluster.pattern[] LANGUAGE plpgsql AS $$
DECLARE
  batch_size CONSTANT int := 200000;
  candidates CONSTANT refcursor :=
    patterns_cluster.open_candidates(job, level, size - 1 - cardinality(job.anchor));
  batch text[] := patterns_cluster.next_batch(candidates, batch_size);
  proposals patterns_cluster.reply[];
  frequent patterns_cluster.pattern[];
  grown patterns_cluster.pattern[] := '{}';
BEGIN
  -- In sparse data, far fewer patterns of one size occur than could.
  IF cardinality(batch) = batch_size THEN
    proposals := patterns_cluster.propose(
      job, concat(', min_size => ', size, ', max_size => ', size, job.anchor_argument));
  END IF;
  IF proposals IS NOT NULL THEN
    grown := ARRAY(SELECT pattern FROM patterns_cluster.confirm(job, proposals) AS pattern);
  END IF;
  WHILE proposals IS NULL AND cardinality(batch) > 0 LOOP
    frequent := ARRAY(SELECT pattern FROM patterns_cluster.keep_frequent(job, batch) AS pattern);
    grown := grown || frequent;
    results := results + cardinality(patterns_cluster.results_of(job, frequent, size));
    PERFORM patterns_cluster.check_mined(job, results);
    batch := patterns_cluster.next_batch(candidates, batch_size);
  END LOOP;
  CLOSE candidates;
  RETURN grown;
END $$;

CREATE FUNCTION patterns_cluster.check_mined(job patterns_cluster.job, results bigint) RETURNS void
RETURN patterns_cluster.check_result_size(
  least(results, job.top_k), 'Raise the threshold, give top_k or max_size');

CREATE FUNCTION patterns_cluster.mine_by_levels(job patterns_cluster.job)
RETURNS SETOF patterns_cluster.pattern LANGUAGE plpgsql AS $$
DECLARE
  size int;
  level patterns_cluster.pattern[];
  results patterns_cluster.pattern[] := '{}';
BEGIN
  job.ends_with := coalesce(job.respellings ->> job.ends_with, job.ends_with);
  job.anchor := ARRAY(
    SELECT name FROM unnest(job.anchor) AS item, coalesce(job.respellings ->> item, item) AS name
    GROUP BY name ORDER BY job.ranks ->> name COLLATE "C");
  IF NOT (job.anchor || array_remove(ARRAY[job.ends_with], NULL)) <@ job.items THEN
    RETURN;
  END IF;
  size := cardinality(job.anchor);
  level := ARRAY(SELECT pattern
                 FROM patterns_cluster.keep_frequent(job, ARRAY[job.anchor::text]) AS pattern);
  WHILE cardinality(level) > 0 AND size <= job.max_size LOOP
    results := results || patterns_cluster.results_of(job, level, size);
    PERFORM patterns_cluster.check_mined(job, cardinality(results));
    -- A longer pattern loses a tie, so it has to beat the last of the best.
    IF cardinality(results) >= job.top_k THEN
      job.least_count :=
        (SELECT count + 1 FROM unnest(results) ORDER BY count DESC OFFSET job.top_k - 1 LIMIT 1);
      level := ARRAY(SELECT pattern FROM unnest(level) AS pattern WHERE count >= job.least_count);
    END IF;
    EXIT WHEN size = job.max_size;
    size := size + 1;
    level := patterns_cluster.next_level(job, level, size, cardinality(results));
  END LOOP;
  RETURN QUERY SELECT * FROM unnest(results);
END $$;

