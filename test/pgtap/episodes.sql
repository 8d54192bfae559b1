BEGIN;
SELECT no_plan();

CREATE FUNCTION pg_temp.pairs(log text, limits text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE found bigint;
BEGIN
  EXECUTE format($q$SELECT count FROM count_episodes(%L, 'SELECT ''{A,B}''::text[]', %s)$q$, log, limits)
  INTO found;
  RETURN found;
END $$;

-- Limits are inclusive and exact for every type of time.
CREATE DOMAIN pg_temp.seconds AS int;
SELECT is(pg_temp.pairs(format($$VALUES (%L::%s, 'A'), (%L::%2$s, 'B')$$, a, type, b), limits), expected::bigint,
          format('%s from %s to %s with %s', type, a, b, limits))
FROM (VALUES
  ('smallint', '-5', '5', 'max_span => 10', 1),
  ('pg_temp.seconds', '0', '10', 'max_span => 9::pg_temp.seconds', 0),
  ('int', '0', '10', 'max_gap => 9.999', 0),
  ('int', '0', '10', 'max_gap => 9.9999996', 1),
  ('int', '0', '10', 'min_gap => 9.5, max_gap => 10.5', 1),
  ('int', '0', '10', 'min_gap => 10.001::float8', 0),
  ('int', '0', '10', $$max_span => '10'$$, 1),
  ('bigint', '-9223372036854775808', '9223372036854775807', 'max_span => 18446744073709551614', 0),
  ('bigint', '-9223372036854775808', '9223372036854775807', 'min_gap => 18446744073709551615', 1),
  ('bigint', '-9223372036854775808', '9223372036854775807', 'min_gap => 18446744073709551616', 0),
  ('bigint', '0', '9223372036854775807', 'max_span => 1e300', 1),
  ('float8', '0.1', '0.4', 'max_span => 0.3', 1),
  ('float8', '1700000000.000001', '1700000000.000003', 'max_span => 0.000001', 0),
  ('float8', '1.0000001', '1.0000002', 'max_span => 1', 0),
  ('real', '0.1', '0.4', 'max_span => 0.3::real', 1),
  ('real', '100.1', '100.3', 'min_gap => 0.2, max_gap => 0.2', 1),
  ('real', '-100000.3', '-100000.1', 'min_gap => 0.2, max_gap => 0.2', 1),
  ('numeric', '0', '100.1', 'min_gap => 100.1::real, max_gap => 100.1::real', 1),
  ('float8', '1700000000000.1', '1700000000000.3', 'min_gap => 0.2, max_gap => 0.2', 1),
  ('date', '2024-01-01', '2024-01-08', 'min_gap => 7, max_gap => 7, max_span => 7', 1),
  ('date', '2024-01-01', '2024-01-08', $$min_gap => '7', max_gap => '1 week', max_span => ' 7.5 '$$, 1),
  ('date', '2024-01-01', '2024-01-08', 'max_span => 6.9::float8', 0),
  ('date', '2024-01-01', '2024-01-08', $$min_gap => '8'$$, 0),
  ('date', '2024-01-01', '2024-01-08', 'max_span => 1e300', 1),
  ('numeric', '-0.0000005', '0.0000005', 'min_gap => 0.000002, max_gap => 0.000002', 1),
  ('numeric', '5', '1700000000000000001', 'min_gap => 1699999999999999996', 1),
  ('numeric', '5', '1700000000000000001', 'max_gap => 1699999999999999995', 0),
  ('date', '2024-01-01', '2024-01-03', $$max_span => '47 hours'$$, 0),
  ('date', '2024-01-01', '2024-01-03', $$min_gap => interval '25 hours', max_gap => '2 days'$$, 1),
  ('date', '4713-01-01 BC', '5874897-12-31', $$min_gap => '2000000000 days'$$, 1),
  ('timestamp', '2024-01-01', '2024-01-01 00:00:00.000002', $$max_span => '1 microsecond'$$, 0),
  ('timestamptz', '2024-03-30 12:00+01', '2024-03-31 13:00+02', $$min_gap => '1 day', max_gap => '1 day'$$, 1)
) t(type, a, b, limits, expected);

-- Numbers are compared to a millionth, and come back as they were.
SELECT setseed(0.5);
CREATE TEMP TABLE numbers AS
SELECT i, round(((random() - 0.5) * 10 ^ (i % 22 - 9))::numeric * (1 + 1e-40), i % 70) AS at, 'A' AS event
FROM generate_series(1, 2000) i;
SELECT results_eq(format($$SELECT sequence::int, first_time::%1$s, last_time::%1$s, times::%1$s[]
                           FROM episode_occurrences('SELECT i, at::%1$s, event FROM numbers', '{A}')$$, type),
                  format('SELECT i, at::%1$s, at::%1$s, ARRAY[at::%1$s] FROM numbers ORDER BY i', type),
                  format('%s times of any scale cast back', type))
FROM unnest('{numeric,float8,real}'::text[]) type;
SELECT results_eq(format($$SELECT (m.lag_median * 1e6)::bigint FROM numbers, count_episode_rules(
                             format('VALUES (-1e6::%1$s, 1), (%%L, 2)', at), 'SELECT ARRAY[1], 2') m
                           WHERE i <= 100 AND abs(at) < 1e6 ORDER BY i$$, type),
                  format($$SELECT (1e12 + round(at::%s::text::numeric, 6) * 1e6)::bigint FROM numbers
                           WHERE i <= 100 AND abs(at) < 1e6 ORDER BY i$$, type),
                  format('the digits that a %s shows are rounded as round() does', type))
FROM unnest('{numeric,float8,real}'::text[]) type;
SELECT is((SELECT string_agg(times::text, ' ') FROM episode_occurrences(log, '{A,B}', ordered => false)), expected, what)
FROM (VALUES
  ('times that round alike stay apart in a result', $$VALUES (1.0000002, 'A'), (1.0000001, 'B')$$, '{1.0000002,1.0000001}'),
  ('also beside a tiebreak', $$VALUES (0, 1.0000002, 'A', 1), (0, 1.0000003, 'B', 2), (0, 1.0000001, 'A', 3), (0, 1, 'B', 4)$$,
   '{1.0000002,1.0000003} {1.0000001,1}'),
  ('of rows that merge, the same one is named in one order', $$VALUES (1e-30, 'A'), (2e-30, 'A'), (1, 'B')$$, concat('{', 1e-30, ',1}')),
  ('and in the other', $$VALUES (2e-30, 'A'), (1e-30, 'A'), (1, 'B')$$, concat('{', 1e-30, ',1}')),
  ('whole units after millionths', $$VALUES (4.9999999, '{A,C}'::text[]), (1e15, '{B}')$$, '{4.9999999,1000000000000000}')
) t(what, log, expected);

-- Against plain SQL, with every kernel, in one slice and in several.
CREATE TEMP TABLE log AS
SELECT DISTINCT i % 3 AS unit, (random() * 1500)::int AS at, (random() * random() * 4)::int AS event
FROM generate_series(1, 9000) i;
CREATE INDEX ON log (unit, at);
ANALYZE log;
CREATE TEMP TABLE expected AS
WITH latest AS (
  SELECT ARRAY[a.event, b.event, c.event]::text[] AS episode, a.unit, max(a.at) AS first, c.at AS last
  FROM log a
  JOIN log b ON b.unit = a.unit AND b.at BETWEEN a.at + 1 AND a.at + 3
  JOIN log c ON c.unit = b.unit AND c.at BETWEEN b.at + 1 AND b.at + 3
  WHERE c.at - a.at <= 5 GROUP BY 1, 2, 4)
SELECT episode, count(DISTINCT (unit, first)), count(DISTINCT unit) AS sequences FROM latest GROUP BY 1;

CREATE FUNCTION pg_temp.agrees(kernel text, slice_size text) RETURNS text LANGUAGE sql AS $$
  SELECT set_config('pg_patterns.episode_kernel', kernel, true),
         set_config('pg_patterns.slice_size', slice_size, true);
  SELECT bag_eq($q$SELECT episode, count, sequences FROM mine_episodes('log', min_count => 1, max_span => 5,
                     max_gap => 3, frequency => 'minimal', min_size => 3, max_size => 3)$q$,
                'TABLE expected', format('minimal windows with %s in slices of %s', kernel, slice_size));
$$;
SELECT pg_temp.agrees(kernel, slice_size)
FROM unnest('{thread,thread_buffered,block,block_buffered,indexed,auto}'::text[]) kernel,
     unnest('{64kB,0}'::text[]) slice_size;

SELECT is((SELECT count(*) FROM episode_occurrences('log', '{0,1,0}', max_gap => 4, frequency => f)),
          (SELECT count FROM count_episodes('log', 'SELECT ARRAY[0, 1, 0]', max_gap => 4, frequency => f)),
          'one row for each counted occurrence under ' || f)
FROM unnest('{non_overlapped,minimal,sequences}'::text[]) f;

SELECT results_eq($$SELECT * FROM mine_episodes('log', top_k => 25, max_span => 4, ends_with => '2')$$,
                  $$SELECT * FROM mine_episodes('log', min_count => 1, max_span => 4)
                    WHERE episode[size] = '2' LIMIT 25$$, 'top_k and ends_with only filter');

SELECT is((SELECT count(DISTINCT sequence) FROM episode_occurrences(
            $$VALUES (1.0, 1, 'A'), (1.00, 2, 'B'), (2, 3, 'B')$$, '{A,B}') WHERE sequence = '1.0'),
          1::bigint, 'sequences are compared by their type');
SELECT is((SELECT count FROM mine_episodes('SELECT at, event FROM log WHERE at < $1', top_k => 1, params => '{9}')),
          (SELECT count(DISTINCT at) FROM log WHERE at < 9 GROUP BY event ORDER BY 1 DESC LIMIT 1),
          'parameters are bound, and equal rows count once');

SELECT throws_ok('SELECT * FROM ' || call, code, NULL, call) FROM (VALUES
  ($$mine_episodes(NULL, 0.1)$$, '22004'),
  ($$episode_occurrences('log', NULL)$$, '22004'),
  ($$count_episodes('log', NULL)$$, '22004'),
  ($$mine_episodes('log')$$, '22023'),
  ($$mine_episodes('log', 0.1, frequency => 'windows')$$, '22023'),
  ($$mine_episodes('log', 0.1, max_span => -1)$$, '22023'),
  ($$mine_episodes('log', 0.1, max_span => 'NaN'::float8)$$, '22023'),
  ($$mine_episodes('log', 0.1, max_gap => 'Infinity'::numeric)$$, '22023'),
  ($$mine_episodes('log', 0.1, max_gap => true)$$, '22023'),
  ($$mine_episodes('log', 0.1, min_gap => interval '1 s')$$, '22023'),
  ($$mine_episodes('log', 0.1, starts_with => 'one')$$, '22023'),
  ($$mine_episodes('log', 0.1, ordered => false, min_gap => 0)$$, '22023'),
  ($$mine_episodes('log', 0.1, ordered => false, max_gap => 1)$$, '22023'),
  ($$mine_episodes('log', 0.1, ordered => false, starts_with => '1')$$, '22023'),
  ($$mine_episodes('log', 0.1, ordered => false, ends_with => '1')$$, '22023'),
  ($$mine_episodes('log', 0.1, ordered => false, frequency => 'minimal')$$, '22023'),
  ($$mine_episodes('SELECT now(), 1', 0.1, max_span => '1 year')$$, '22023'),
  ($$mine_episodes('SELECT now(), 1', 0.1, max_span => '-1 s')$$, '22023'),
  ($$mine_episodes('SELECT now(), 1', 0.1, max_span => 'infinity')$$, '22023'),
  ($$mine_episodes('SELECT current_date, 1', 0.1, max_span => '-7')$$, '22023'),
  ($$mine_episodes('SELECT current_date, 1', 0.1, min_gap => '8', max_gap => '7 days')$$, '22023'),
  ($$mine_episode_rules('log', 0.1, max_size => 1)$$, '22023'),
  ($$mine_episode_rules('log', 0.1, 1.5)$$, '22023'),
  ($$episode_occurrences('log', '{}')$$, '22023'),
  ($$episode_occurrences('log', '{1,NULL}')$$, '22023'),
  ($$count_episodes('log', 'SELECT array_fill(1, ''{1000001}'')')$$, '54000'),
  ($$mine_episodes('log', min_count => 10)$$, '54000'),
  ($$mine_episodes('SELECT 1', 0.1)$$, '42804'),
  ($$mine_episodes('SELECT 1, 2, 3, 4, 5', 0.1)$$, '42804'),
  ($$mine_episodes('SELECT current_time, 1', 0.1)$$, '42804'),
  ($$mine_episodes('SELECT 1, 2, 3, 4.5', 0.1)$$, '42804'),
  ($$mine_episodes('SELECT 1, point(0, 0)', 0.1)$$, '42804'),
  ($$count_episodes('log', 'SELECT 1')$$, '42804'),
  ($$count_episodes('log', 'SELECT ARRAY[1, NULL]')$$, '22000'),
  ($$mine_episodes('SELECT ''NaN''::float8, 1', 0.1)$$, '22000'),
  ($$mine_episodes('SELECT ''-Infinity''::numeric, 1', 0.1)$$, '22000'),
  ($$mine_episodes('SELECT ''infinity''::timestamptz, 1', 0.1)$$, '22000'),
  ($$mine_episodes('SELECT 1e19, 1', 0.1)$$, '22000'),
  ($$mine_episodes('VALUES (0.5, 1), (1e13, 1)', 0.1)$$, '22000'),
  ($$mine_episodes('VALUES (1e13, 1), (0.5, 1)', 0.1)$$, '22000')
) t(call, code);

SELECT * FROM finish();
ROLLBACK;
