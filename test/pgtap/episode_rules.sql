BEGIN;
SELECT no_plan();

CREATE TEMP TABLE log (at, event) AS
VALUES (0, 'A'), (2, 'B'), (5, 'A'), (6, 'C'), (10, 'A'), (13, 'B'), (19, 'C');

CREATE FUNCTION pg_temp.measured(rules text, arguments text, source text DEFAULT 'log') RETURNS text
LANGUAGE plpgsql AS $$
DECLARE found text;
BEGIN
  EXECUTE format($q$SELECT string_agg((count, confidence::numeric(9, 3), triggers, hits, baseline::numeric(9, 3),
                                       lift::real, lag_p10, lag_median, lag_p90)::text, ' ')
                    FROM count_episode_rules(%L, %L, %s)$q$, source, rules, arguments)
  INTO found;
  RETURN found;
END $$;

-- Within 3, a B follows the moments 0, 1, 10, 11 and 12 of the 20 from 0 to 19.
SELECT is(pg_temp.measured(format('VALUES (%L::text[], %L)', antecedent, consequent), arguments), expected,
          concat_ws(' ', antecedent, consequent, arguments))
FROM (VALUES
  ('{A}', 'B', 'max_span => 3', '(2,0.667,3,2,0.250,2.6666667,2,2,3)'),
  ('{A}', 'B', 'min_gap => 3, max_gap => 3', '(1,0.333,3,1,0.050,6.6666665,3,3,3)'),
  ('{A,B}', 'C', 'max_span => 6', '(1,0.500,2,1,0.350,1.4285715,4,4,4)'),
  ('{A}', 'B', $$frequency => 'sequences'$$, '(1,1.000,1,1,,,2,3,8)'),
  ('{A}', 'B', 'contiguous => true', '(2,0.667,3,2,,,2,2,3)'),
  ('{A}', 'Z', 'max_span => 3', '(0,0.000,3,0,0.000,,,,)'),
  ('{Z}', 'B', 'max_span => 3', '(0,,0,0,,,,,)')
) t(antecedent, consequent, arguments, expected);

-- Times with fractions have no moments to count: 5 of the 19 seconds.
SELECT is(pg_temp.measured($$VALUES ('{A}'::text[], 'B')$$, arguments, format('SELECT %s, event FROM log', time)),
          expected, time)
FROM (VALUES
  ('at::float8', 'max_span => 3', '(2,0.667,3,2,0.263,2.5333333,2,2,3)'),
  ('at / 4.0', 'max_span => 0.75', '(2,0.667,3,2,0.263,2.5333333,0.5,0.5,0.75)'),
  ('at * 1e15', 'max_span => 3e15', '(2,0.667,3,2,0.263,2.5333333,2e+15,2e+15,3e+15)'),
  ('to_timestamp(at)', $$max_span => '3 s'$$, '(2,0.667,3,2,0.263,2.5333333,2,2,3)'),
  ($$at * interval '1 min'$$, $$max_span => '3 min'$$, '(2,0.667,3,2,0.263,2.5333333,120,120,180)'),
  ($$date '2024-01-01' + at$$, $$max_span => '3 days'$$, '(2,0.667,3,2,0.250,2.6666667,172800,172800,259200)')
) t(time, arguments, expected);

SELECT is(pg_temp.measured($$VALUES ('{A}'::text[], 'B')$$, 'max_span => 3', $$VALUES (1, 0.5, 'A', 1), (1, 0.5, 'B', 2)$$),
          '(1,1.000,1,1,0.000,Infinity,0,0,0)', 'a hit in a sequence of no length');
SELECT results_eq($$SELECT count, support FROM count_episode_rules('SELECT 1, 1 WHERE false', 'VALUES (ARRAY[1], 2)')$$,
                  'VALUES (0::bigint, NULL::float8)', 'an empty log');
SELECT results_eq(
  $q$SELECT antecedent::text, consequent, count FROM count_episode_rules('VALUES (1, 1.0), (2, 2.0)',
       $$VALUES (ARRAY[2, 1], '2'), (NULL, '1'), (ARRAY[1], '2.00'), (ARRAY[1], NULL), (ARRAY[1], '7'), (ARRAY[1], '2')$$)$q$,
  $$VALUES ('{2.0,1.0}', '2.0', 0::bigint), ('{1.0}', '2.0', 1), ('{1.0}', '7', 0), ('{1.0}', '2.0', 1)$$,
  'rules come as given, read as the events'' type, but for those with a NULL side');

CREATE TEMP TABLE noise AS
SELECT g % 5 AS unit, abs(hashint4(g) % 100000) AS at, abs(hashint4(-g) % 4) AS event FROM generate_series(1, 40000) g;
CREATE TEMP TABLE mined AS
SELECT frequency, r.* FROM unnest('{non_overlapped,minimal,sequences}'::text[]) frequency,
     mine_episode_rules('noise', NULL, 0, 5, max_span => 30, max_size => 3, frequency => frequency) r;
SELECT bag_eq(
  $q$SELECT frequency, antecedent, consequent, count, support, confidence
     FROM unnest('{non_overlapped,minimal,sequences}'::text[]) frequency,
          count_episode_rules('noise', 'SELECT antecedent, consequent FROM mined WHERE frequency = $1',
                              max_span => 30, frequency => frequency, params => ARRAY[frequency])$q$,
  'TABLE mined', 'the values are those of the miner');
SELECT ok(count(*) = 240 AND max(abs(lift - 1)) < 0.12 AND abs(avg(lift) - 1) < 0.02, 'lift is near 1 on noise')
FROM count_episode_rules('noise', 'SELECT antecedent, consequent FROM mined', max_span => 30);

SELECT throws_ok(format('SELECT * FROM count_episode_rules(%L, %L, %s)', 'VALUES (1, 1)', rules, arguments), code, NULL,
                 concat_ws(', ', rules, arguments))
FROM (VALUES
  (NULL, 'max_span => 1', '22004'),
  ('VALUES (ARRAY[1], 2)', 'max_span => -1', '22023'),
  ('VALUES (ARRAY[1], 2)', $$frequency => 'often'$$, '22023'),
  ('DELETE FROM log', 'max_span => 1', '22023'),
  ('VALUES (ARRAY[1, 2])', 'max_span => 1', '42804'),
  ('VALUES (1, 2)', 'max_span => 1', '42804'),
  ('VALUES (ARRAY[1], ARRAY[2])', 'max_span => 1', '42804'),
  ('VALUES (ARRAY[1], 2, 0.5)', 'max_span => 1', '42804'),
  ($$VALUES ('{}'::int[], 2)$$, 'max_span => 1', '22000'),
  ('VALUES (ARRAY[1, NULL], 2)', 'max_span => 1', '22000'),
  ($$VALUES (ARRAY[1], 'x')$$, 'max_span => 1', '22000'),
  ('VALUES (array_fill(1, ARRAY[1000000]), 2)', 'max_span => 1', '54000')
) t(rules, arguments, code);

SELECT * FROM finish();
ROLLBACK;
