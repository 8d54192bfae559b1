-- Every way in which patternMatch gets its rows gives the same answer.
BEGIN;
SET client_min_messages = warning;
SELECT no_plan();

-- Few distinct rows, so that ties decide. About 25 MB when decoded.
CREATE TABLE large AS
SELECT g * 7919 % 60013 AS id, md5(g::text) COLLATE "C" AS name,
       CASE WHEN g % 1000 = 1 THEN NULL WHEN g % 1000 = 2 THEN array_fill(0::real, '{100}')
            ELSE array_fill((1 + g % 97)::real, '{99}') || (g % 5)::real END AS v
FROM generate_series(1, 60000) g;
ANALYZE large;
CREATE TABLE distances AS SELECT id, name, 99 * abs(v[1] - 40) + abs(v[100] - 40) AS distance FROM large;

CREATE FUNCTION check_matches(way text, is_cached boolean) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
  RETURN NEXT results_eq(
    $q$SELECT id::int, distance FROM patternMatch('SELECT id, v FROM large', array_fill(40, '{100}'), 300, 'l1')$q$,
    'SELECT id, distance FROM distances ORDER BY 2, 1 LIMIT 300', way);
  RETURN NEXT results_eq('SELECT cached, rows_read, rows_skipped FROM pg_patterns_last_run()',
                         format('VALUES (%L::bool, 60000::int8, 60::int8)', is_cached), way || ': the report');
  RETURN NEXT results_eq(
    $q$SELECT id COLLATE "C", distance FROM patternMatch_as(NULL::text, 'SELECT name, v FROM large',
                                                           array_fill(40, '{100}'), 30, 'l1')$q$,
    'SELECT name, distance FROM distances ORDER BY 2, 1 LIMIT 30', way || ': text ids');
END $$;

CREATE FUNCTION check_unusual_rows(way text) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
  PERFORM * FROM patternMatch('SELECT id, v FROM large', array_fill(1, '{100}'), 1, 'kl');
  RETURN NEXT is((SELECT rows_skipped FROM pg_patterns_last_run()), 120::bigint, way || ': rows without shares');
  RETURN QUERY SELECT throws_like(
    format($q$SELECT patternMatch(%L, array_fill(1, '{101}'), 1, 'kl')$q$,
           format('SELECT id, v || CASE id WHEN 23757 THEN %L ELSE ''{1}''::real[] END FROM large WHERE v[1] > 0', tail)),
    '% id 23757 %', way || ': a row that ends in ' || tail)
  FROM unnest(ARRAY['{NaN}', '{1,1}', '{-1}']) tail;
END $$;

SET max_parallel_workers_per_gather = 0;
SET pg_patterns.slice_size = '64kB';
SELECT check_matches('small slices', false);
RESET pg_patterns.slice_size;
SELECT check_matches('from the cache', true);
SELECT check_unusual_rows('from the cache');
SELECT throws_ok($$SELECT patternMatch('SELECT id, v FROM large', '{1}')$$, '22000', NULL,
                 'a cached table is checked against the pattern');

SET pg_patterns.memory_limit = '2MB';
SELECT check_matches('ten times memory_limit', false);
SELECT cmp_ok(peak_bytes, '<=', 2097152::bigint, 'within the limit') FROM pg_patterns_last_run();
SELECT check_unusual_rows('streamed');
SELECT throws_ok($$SELECT knn_join('SELECT id, v FROM large', 'SELECT id, v FROM large LIMIT 1')$$, '53200', NULL,
                 'a join needs its input to fit');
RESET pg_patterns.memory_limit;

SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
DO $$ BEGIN PERFORM pg_patterns_release(); END $$;
UPDATE large SET id = id WHERE id = 5;
SET pg_patterns.cache_size = 0;
SELECT check_matches('filtered by workers', false);
SELECT check_unusual_rows('filtered by workers');
RESET pg_patterns.cache_size;
SELECT count(*) > 0 AS filled FROM generate_series(1, 2) k,
  patternMatch('SELECT id, v FROM large', array_fill(1, '{100}'), k) a,
  patternMatch_as(NULL::text, 'SELECT name, v FROM large', array_fill(1, '{100}'), k) b \gset
SELECT check_matches('cached by a second parallel call', true);

SET pg_patterns.gpu_memory_limit = '8MB';
SELECT results_eq(
  $$SELECT id::int, distance FROM knn_join('SELECT id, v FROM large', 'SELECT 1, array_fill(40, ''{100}'')', 50, 'l1')$$,
  'SELECT id, distance FROM distances ORDER BY 2, 1 LIMIT 50', 'a table larger than gpu_memory_limit');

SELECT * FROM finish();
ROLLBACK;
