BEGIN;
SELECT no_plan();

CREATE TEMP TABLE hill (t int, v int);
INSERT INTO hill SELECT t, v FROM unnest('{0,0,1,3,1,0,0,0,50,70,50,0}'::int[]) WITH ORDINALITY u(v, t) ORDER BY hashint8(t);

-- The three shapes of input
SELECT results_eq(
  $$SELECT * FROM match_series('hill', '{1,3,1}', max_distance => 0)$$,
  $$VALUES (NULL, 3::bigint, '3', '5', 0::float8), (NULL, 9, '9', '11', 0)$$,
  '(time, value) in any order; a shape is found at any level and size');
SELECT results_eq(
  $$SELECT series, start, first_time FROM match_series('SELECT s, 10 * t, v FROM hill, unnest(''{10,9}''::int[]) s', '{1,3,1}', 3)$$,
  $$VALUES ('9', 3::bigint, '30'), ('9', 9, '90'), ('10', 3, '30')$$,
  '(series, time, value); ties come in the order of the series'' type');
SELECT results_eq(
  format($$SELECT * FROM match_series('VALUES (''a'', ''[5:9]={9,1,3,1,9}''::%s[])', '{1,3,1}', 1, scale => 'none')$$, type),
  $$VALUES ('a', 2::bigint, '2', '4', 0::float8)$$, format('(series, %s[]) counts from 1', type))
FROM unnest('{smallint,int,bigint,real,float8,numeric}'::text[]) type;
SELECT is((SELECT start FROM match_series('SELECT 1, array_agg(g) FROM generate_series(1, 5000) g', '{3000,3001}', 1, scale => 'none')),
          3000::bigint, 'a long array');
SELECT is((SELECT start FROM match_series('SELECT * FROM hill WHERE t > $1', '{1,3,1}', 1, params => '{4}')), 5::bigint, 'params');
SELECT is((SELECT count(DISTINCT series) FROM match_series('VALUES (1.0, 1, 1), (1.00, 2, 2)', '{1,2}')), 1::bigint,
          'equal names are one series');

-- Times
CREATE FUNCTION pg_temp.is_own(type text, g bigint, shown text) RETURNS boolean LANGUAGE sql
RETURN CASE type WHEN 'float8' THEN shown::float8 = ((g - 2000) / 360.0)::float8 WHEN 'real' THEN shown::real = (g / 7.0)::real
                 ELSE shown::numeric = g / 7.0000000000000000000000000000 END;
SELECT is((SELECT first_time || ' to ' || last_time
           FROM match_series(format('VALUES (%L::%s, 2), (%L, 1)', b, type, a), '{1,2}', scale => 'none', max_distance => 0)),
          a || ' to ' || b, format('times of type %s', type))
FROM (VALUES ('bigint', '-9223372036854775808', '9223372036854775807'), ('float8', '0.1', '0.25'),
             ('numeric', '-1700000000000000001', '5'), ('date', '2024-02-28', '2024-03-01'),
             ('timestamp', '2024-01-01 00:00:00', '2024-01-01 00:00:00.5'), ('time', '09:00:00', '10:30:00'),
             ('interval', '-00:00:01', '49:00:00')) t(type, a, b);
SET LOCAL pg_patterns.slice_size = '64kB';
SELECT is((SELECT count(*) FROM series_profile(format('SELECT g %% 2, (%s)::%s, hashint4(g) FROM generate_series(1, 4000) g ORDER BY 3', at, type), 8) p,
                pg_temp.is_own(type, 2 * p.start - p.series::int, p.first_time) own,
                pg_temp.is_own(type, 2 * p.nearest_start - p.nearest_series::int, p.nearest_time) nearest
           WHERE own AND nearest), 2 * 1993::bigint, format('%s as %s casts back to its row', at, type))
FROM (VALUES ('(g - 2000) / 360.0', 'float8'), ('g / 7.0', 'real'), ('g / 7.0000000000000000000000000000', 'numeric')) t(at, type);
RESET pg_patterns.slice_size;
SELECT is((SELECT ARRAY[first_time, last_time]::float8[] FROM match_series('SELECT t / 360::float8, v FROM hill', '{1,3,1}', 1)),
          ARRAY[3 / 360::float8, 5 / 360::float8], 'so do the times of a match');

-- Distances
SELECT is((SELECT array_agg(start) FROM match_series(points, '{0.1,0.3,0.1}', scale => 'none', max_distance => 0, metric => metric)),
          '{2}', format('a pattern is as precise as %s, under %s', points, metric))
FROM unnest('{real,float8,numeric}'::text[]) type, unnest('{l2,dtw}'::text[]) metric,
     unnest(ARRAY[format($$VALUES (1, '{0,0.1,0.3,0.1}'::%s[])$$, type),
                  format('VALUES (1, 0::%s), (2, 0.1), (3, 0.3), (4, 0.1)', type)]) points;
SELECT is((SELECT distance FROM match_series('VALUES (1, ''{0,0}''::real[])', '{0,1e100}', scale => 'none')), 1e100::float8,
          'a number that real cannot hold stays');
SELECT is((SELECT distance FROM match_series('VALUES (1, ''{4,6}''::int[])', '{1,2}', scale => 'NONE')), 5::float8, 'unscaled');
SELECT results_eq(
  $$SELECT start, distance FROM match_series('VALUES (1, ''{7,7,7,7,8}''::int[])', '{2,2,2,2}', exclusion => 0)$$,
  $$VALUES (1::bigint, 0::float8), (2, 2)$$, 'a constant window is all zeros');
SELECT results_eq(
  $$SELECT distance FROM unnest('{0,1,2,99}'::int[]) b,
           match_series('VALUES (1, ''{0,0,0,3,0}''::int[])', '{0,4,0,0,0}', metric => 'dtw', scale => 'none', band => b)$$,
  $$VALUES (5::float8), (5), (1), (1)$$, 'the band limits warping');
SELECT results_eq(
  $$SELECT distance FROM generate_series(10, 11) m,
           match_series('SELECT g, 3 * (g = 4)::int FROM generate_series(1, $1::int) g', '{0,4}'::float8[] || array_fill(0::float8, ARRAY[m - 2]),
                        metric => 'dtw', scale => 'none', params => ARRAY[m::text])$$,
  $$VALUES (5::float8), (1)$$, 'the band is a tenth of the window, rounded up');
SELECT is((SELECT start FROM match_series('SELECT t, v + 1e15 + (t = 7)::int * 1e200 FROM hill', '{1,3,1}', 1, max_distance => 0)),
          3::bigint, 'a large offset and a spike');

-- Exclusion
SELECT is((SELECT array_agg(start) FROM match_series('SELECT g, g FROM generate_series(1, 12) g', '{1,2,3,4,5}', exclusion => e)),
          starts::bigint[], format('exclusion %s', coalesce(e::text, 'by default')))
FROM (VALUES (NULL, '{1,4,7}'), (0, '{1,2,3,4,5,6,7,8}'), (6, '{1,8}'), (2147483647, '{1}')) t(e, starts);

-- The profile
SELECT results_eq(
  $$SELECT * FROM series_profile('VALUES (''a'', ''{0,1,5,0,1}''::int[]), (''b'', ''{4,8}'')', 2, 'none')$$,
  $$VALUES ('a', 1::bigint, '1', 0::float8, 'a', 4::bigint, '4'), ('a', 2, '2', sqrt(17), 'a', 4, '4'),
           ('a', 3, '3', sqrt(26), 'a', 1, '1'), ('a', 4, '4', 0, 'a', 1, '1'), ('b', 1, '1', sqrt(18), 'a', 2, '2')$$,
  'the nearest in any series');
SELECT results_eq(
  $$SELECT * FROM series_profile('VALUES (1, 1), (2, 5), (3, 2)', 2)$$,
  $$VALUES (NULL, 1::bigint, '1', NULL::float8, NULL, NULL::bigint, NULL), (NULL, 2, '2', NULL, NULL, NULL, NULL)$$,
  'no nearest');
SELECT results_eq(
  $$SELECT * FROM series_profile('VALUES (1, 1), (2, 3), (3, 1)', 3, other_expr => 'SELECT ''h'', date ''2024-01-01'' + t, v FROM hill')$$,
  $$VALUES (NULL, 1::bigint, '1', 0::float8, 'h', 3::bigint, '2024-01-04')$$, 'other_expr has its own names and times');
SELECT is((SELECT max(distance) FROM series_profile('hill', 3, other_expr => 'hill')), 0::float8, 'other_expr knows no exclusion');
SELECT is((SELECT ARRAY[count(*), count(distance)] FROM series_profile('hill', 3, other_expr => 'SELECT * FROM hill WHERE false')),
          '{10,0}', 'an empty other_expr');

-- Channels
SELECT results_eq(
  format($$SELECT start, distance FROM match_series(%L, '{{0,3},{0,4}}', scale => 'none', exclusion => 0)$$, points),
  $$VALUES (4::bigint, 0::float8), (1, 5)$$, format('squares add up, and any channel may lack a point, in %s', points))
FROM (VALUES ($$VALUES (1, '{{0,0,7,0,3},{0,0,NULL,0,4}}'::int[]), (2, '{}')$$),
             ($$SELECT 1, t, a, b::numeric FROM unnest('{0,0,7,0,3}'::int[], '{0,0,NULL,0,4}'::int[]) WITH ORDINALITY u(a, b, t) ORDER BY t DESC$$)) t(points);
SELECT is((SELECT distance FROM match_series('SELECT 1, t, 1000 * v, -v / 7.0, 5 FROM hill', '{{1,3,1},{0,-1,0},{2,2,2}}', 1)), 0::float8,
          'each channel is scaled on its own');
SELECT is((SELECT distance FROM match_series('VALUES (1, 1, 0.1::real, 0.1::float8), (1, 2, 0.3, 0.3)', '{{0.1,0.3},{0.1,0.3}}', scale => 'none')),
          0::float8, 'and rounded as its column is');
SELECT is((SELECT distance FROM match_series('VALUES (1, ''{{0,3,0,0},{0,0,4,0}}''::int[])', '{{0,0,3,0},{0,4,0,0}}', metric => 'dtw', scale => 'none')),
          sqrt(18), 'channels are warped together');
SELECT results_eq($$SELECT * FROM series_profile('SELECT 1, ARRAY[ARRAY(SELECT v FROM hill ORDER BY t)]', 3)$$,
                  $$SELECT * FROM series_profile('SELECT 1, t, v FROM hill', 3)$$, 'one row is one channel');
SELECT is((SELECT count(distance) FROM series_profile('SELECT 1, t, v, v FROM hill', 3, other_expr => 'VALUES (1, ''{}''::int[])')),
          0::bigint, 'an empty array has any number of channels');

-- Anomalies and motifs
SELECT results_eq(
  $$SELECT * FROM series_anomalies('VALUES (''b'', ''{0,0,0,0,0,9}''::int[]), (''a'', ''{1,1,1,1}'')', 2, 2, scale => 'none')$$,
  $$VALUES ('a', 1, '1', '2', 0::float8, 'a', '3'), ('a', 2, '3', '4', 0, 'a', '1'), ('b', 1, '5', '6', 9, 'b', '1'), ('b', 2, '1', '2', 0, 'b', '3')$$,
  'k for each series');
SELECT results_eq(
  $$SELECT * FROM series_anomalies('VALUES (''b'', ''{0,0,0,0,0,9}''::int[]), (''a'', ''{0,8}'')', 2, 2, false, 'none')$$,
  $$VALUES ('a', 1, '1', '2', 1::float8, 'b', '5'), ('b', 2, '5', '6', 1, 'a', '1')$$, 'k for all series together');
SELECT results_eq(
  format($$SELECT first_time, last_time, distance FROM series_anomalies('SELECT %s, v FROM unnest(''{0,1,2,3,5}''::int[], ''{0,0,0,2,6}''::int[]) u(t, v)',
                                                                       3, 1, scale => 'none', max_fill => 1, step => %s)$$, at, step),
  format($$VALUES (%L, %L, sqrt(56))$$, first, last), format('a hole is filled on a line, with a step of %s', step))
FROM (VALUES ('t', 'NULL', '0', '2'), ('t / 2.0', '0.5', '0', '1'), ('3 * t', '2.9', '0', '6'),
             ('date ''''2025-01-01'''' + 7 * t', '7', '2025-01-01', '2025-01-15'),
             ('time ''''00:00'''' + t * interval ''''1 min''''', '''1 min''', '00:00:00', '00:02:00')) t(at, step, first, last);
SELECT is((SELECT count(*) FROM series_anomalies('VALUES (1, 1), (2, 5), (3, 1), (9000000000000000000, 1), (9000000000000000001, 2)', 2,
                                                 max_fill => 2147483647)), 2::bigint, 'a hole of any length');
SELECT results_eq(
  format($$SELECT motif, first_time, distance FROM series_motifs('VALUES (1, ''{0,9,50,0,10,90,0,7,200,0,13}''::int[])', 2, 1, scale => 'none', max_distance => %s)$$, radius),
  'SELECT 1, t::text, d::float8 FROM (VALUES (1, 0), (4, 1), (7, 2), (10, 4)) m(t, d) LIMIT ' || members, format('a motif within %s', radius))
FROM (VALUES ('NULL', 3), ('4', 4), ('0.5', 1), ('-1', 1)) t(radius, members);

-- What takes no part
SELECT is((SELECT array_agg(start ORDER BY start) FROM series_profile(points, 2)), '{1,4,7}', format('gaps in %s', points))
FROM (VALUES ($$VALUES (1, '{1,2,NULL,4,6,NaN,1,0}'::float8[]), (2, NULL), (3, '{}'), (NULL, '{1,2}')$$),
             ($$SELECT t, v FROM unnest('{1,2,NULL,4,6,NaN,1,0}'::numeric[]) WITH ORDINALITY u(v, t) UNION ALL SELECT NULL, 1$$)) t(points);
SELECT is_empty(format('SELECT * FROM %s', call), call)
FROM (VALUES ($$match_series('hill', NULL)$$), ($$match_series('hill', array_fill(1, '{13}'))$$),
             ($$match_series('hill', '{1,2}', max_distance => -1)$$), ($$match_series('SELECT * FROM hill WHERE false', '{1,2}')$$),
             ($$series_profile('hill', 13)$$), ($$series_profile('hill', 2147483647)$$),
             ($$series_profile('SELECT t, t, v FROM hill WHERE false', 2)$$)) t(call);

-- Errors
SELECT throws_ok(format('SELECT * FROM %s', call), code::char(5), message, call)
FROM (VALUES
  ($$match_series(NULL, '{1,2}')$$, '22004', 'series_expr must not be NULL'),
  ($$series_profile('hill', NULL)$$, '22004', 'window_size must not be NULL'),
  ($$series_profile('hill', 1)$$, '22023', 'window_size must be at least 2, but is 1'),
  ($$series_profile('hill', 2, 'range')$$, '22023', NULL),
  ($$series_profile('hill', 2, exclusion => -1)$$, '22023', 'exclusion must be at least 0, but is -1'),
  ($$series_profile('hill', 2, other_expr => 'DELETE FROM hill')$$, '22023', NULL),
  ($$match_series('hill', '{}')$$, '22023', 'pattern must have at least 2 values, but is empty'),
  ($$match_series('hill', '{1}')$$, '22023', NULL),
  ($$match_series('hill', '{1,NULL}')$$, '22023', 'pattern holds a NULL'),
  ($$match_series('hill', '{1,NaN}')$$, '22023', 'pattern holds NaN'),
  ($$match_series('hill', '{1,-Infinity}')$$, '22023', 'pattern holds -Infinity'),
  ($$match_series('hill', '{1,1e151}', scale => 'none')$$, '22023', NULL),
  ($$match_series('hill', '{1,2}', 0)$$, '22023', NULL),
  ($$match_series('hill', '{1,2}', metric => 'l1')$$, '22023', NULL),
  ($$match_series('hill', '{1,2}', max_distance => 'NaN')$$, '22023', NULL),
  ($$match_series('hill', '{1,2}', band => 1)$$, '22023', 'band must be NULL under the metric l2, but is 1'),
  ($$match_series('hill', '{1,2}', metric => 'dtw', band => -1)$$, '22023', NULL),
  ($$series_profile('SELECT v FROM hill', 2)$$, '42804', NULL),
  ($$series_profile('SELECT t, t, v, v::text FROM hill', 2)$$, '42804', NULL),
  ($$series_profile('SELECT t::text, v FROM hill', 2)$$, '42804', NULL),
  ($$series_profile('SELECT t, v::text FROM hill', 2)$$, '42804', NULL),
  ($$series_profile('SELECT 1, t, ARRAY[v] FROM hill', 2)$$, '42804', NULL),
  ($$series_profile('SELECT point(1, 1), t, v FROM hill', 2)$$, '42804', NULL),
  ($$series_profile('hill', 2, other_expr => 'SELECT 1')$$, '42804', NULL),
  ($$series_profile('VALUES (1, 5), (1, 5)', 2)$$, '22000', 'series_expr has two values at time 1'),
  ($$series_profile('VALUES (0.1, 5), (0.1000001, 6)', 2)$$, '22000', 'series_expr has two values at time 0.1'),
  ($$series_profile('hill', 2, other_expr => 'VALUES (''b'', 4, 5), (''a'', 4, 5), (''b'', 4, NULL)')$$, '22000',
   'other_expr has two values at time 4 of series "b"'),
  ($$series_profile('VALUES (7, ARRAY[1]), (7, ARRAY[2])', 2)$$, '22000', 'series_expr has two values at position 1 of series "7"'),
  ($$series_profile('VALUES (7, ''{1,-Infinity}''::real[])', 2)$$, '22000', 'series_expr has the value -Infinity at position 2 of series "7"'),
  ($$series_profile('VALUES (''infinity''::date, 1)', 2)$$, '22000', 'a time of series_expr is "infinity", which is not finite'),
  ($$series_profile('VALUES (interval ''1 month'', 1)', 2)$$, '22000', NULL),
  ($$series_profile('VALUES (1, ARRAY[[[1, 2], [3, 4]]])', 2)$$, '22000', 'series_expr has an array of 3 dimensions'),
  ($$series_profile('VALUES (1, ARRAY[[1, 2], [3, 4]]), (2, ARRAY[1, 2])', 2)$$, '22000', 'series "2" of series_expr has 1 channel, but another has 2'),
  ($$series_profile('hill', 2, other_expr => 'VALUES (1, 1, 1, 1)')$$, '22000', 'other_expr has 2 channels, but series_expr has 1'),
  ($$match_series('VALUES (1, ARRAY[[1, 2], [3, 4]])', '{2,3}')$$, '22000', 'pattern has 1 channel, but series_expr has 2'),
  ($$match_series('hill', '{{1,2},{3,4}}')$$, '22000', 'pattern has 2 channels, but series_expr has 1'),
  ($$match_series('hill', '{{{1,2}}}')$$, '22000', 'pattern has an array of 3 dimensions'),
  ($$match_series('VALUES (1, 1, 1, 1)', '{{1},{2}}')$$, '22023', NULL),
  ($$series_profile('VALUES (7, ''{{1,2},{3,Infinity}}''::real[])', 2)$$, '22000', 'series_expr has the value Infinity at position 2 of series "7"'),
  ($$series_profile('VALUES (1, 1, 0, 1e301)', 2)$$, '22000', NULL),
  ($$series_profile('SELECT 1, array_fill(0, ''{1025,2}'')', 2)$$, '54000', 'series_expr has 1025 channels, more than the limit of 1024'),
  ($$series_anomalies('SELECT 1, array_fill(0::real, ''{2,524289}'')', 524289)$$, '54000', NULL),
  ($$series_anomalies('hill', NULL)$$, '22004', NULL),
  ($$series_anomalies('hill', 1)$$, '22023', NULL),
  ($$series_anomalies('hill', 2, 0)$$, '22023', 'k must be at least 1, but is 0'),
  ($$series_anomalies('hill', 2, max_fill => -1)$$, '22023', NULL),
  ($$series_anomalies('hill', 2, step => -1)$$, '22023', 'step must not be negative, but is "-1"'),
  ($$series_anomalies('hill', 2, step => interval '1 s')$$, '22023', NULL),
  ($$series_motifs('VALUES (now(), 1)', 2, step => '1 month')$$, '22023', NULL),
  ($$series_motifs('hill', 2, max_distance => 'NaN')$$, '22023', NULL),
  ($$series_profile('VALUES (1, 1e301)', 2)$$, '22000', NULL),
  ($$series_profile('VALUES (1, 1e151)', 2, 'none')$$, '22000', NULL),
  ($$series_profile('SELECT 1, array_fill(0::real, ''{1048577}'')', 1048577)$$, '54000', NULL)
) t(call, code, message);

SELECT * FROM finish();
ROLLBACK;
