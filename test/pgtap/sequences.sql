BEGIN;
SELECT no_plan();

CREATE TEMP TABLE trips (customer, day, bought) AS
VALUES (1, 1, '{tent,pegs}'::text[]), (1, 2, '{stove}'), (2, 1, '{pegs,tent,map}'), (2, 5, '{stove}'),
       (3, 1, '{tent}'), (3, 2, '{pegs}');

CREATE FUNCTION pg_temp.mined(arguments text, source text DEFAULT 'trips') RETURNS text LANGUAGE plpgsql AS $$
DECLARE found text;
BEGIN
  EXECUTE format($q$SELECT string_agg(concat(items, steps, count), ' ') FROM mine_sequences(%L, %s)$q$, source, arguments)
  INTO found;
  RETURN found;
END $$;

SELECT is(pg_temp.mined(arguments), expected, arguments) FROM (VALUES
  ('min_count => 2', '{pegs}{1}3 {tent}{1}3 {stove}{1}2 {pegs,tent}{1,1}2 {pegs,stove}{1,2}2 '
                     '{tent,stove}{1,2}2 {pegs,tent,stove}{1,1,2}2'),
  ($$0.5, kind => 'Closed'$$, '{pegs}{1}3 {tent}{1}3 {pegs,tent,stove}{1,1,2}2'),
  ($$0.5, kind => 'maximal'$$, '{pegs,tent,stove}{1,1,2}2'),
  ($$0.5, kind => 'maximal', max_size => 2$$, NULL),
  ($$0.5, kind => 'maximal', max_span => 3$$, '{stove}{1}2 {pegs,tent}{1,1}2'),
  ($$0.5, kind => 'maximal', min_gap => 1e30$$, '{stove}{1}2 {pegs,tent}{1,1}2'),
  ('0.5, min_gap => 0.2, max_gap => 0.8, min_size => 2', '{pegs,tent}{1,1}2'),
  ('0.5, max_gap => 1, min_size => 2', '{pegs,tent}{1,1}2'),
  ('top_k => 1, min_gap => 2, min_size => 4', '{map,pegs,tent,stove}{1,1,1,2}1'),
  ($$top_k => 2, containing => '{tent,stove,tent}'$$, '{tent,stove}{1,2}2 {pegs,tent,stove}{1,1,2}2'),
  ($$top_k => 1, containing => '{}'$$, '{pegs}{1}3'),
  ($$top_k => 1, containing => '{canoe}'$$, NULL)
) t(arguments, expected);

SELECT results_eq($$SELECT size, support FROM mine_sequences('trips', top_k => 1, min_size => 3)$$,
                  $$VALUES (3, 2::float8 / 3)$$, 'size counts items, and support is a share of the sequences');

SELECT is(pg_temp.mined(arguments, source), expected, what) FROM (VALUES
  ('a tiebreak makes steps', $$VALUES (1, 5, 'b', 1), (1, 5, 'a', 2)$$, '1, min_size => 2', '{b,a}{1,2}1'),
  ('items sort by their type', $$VALUES (1, 5, 10), (1, 5, 9)$$, '1, min_size => 2', '{9,10}{1,1}1'),
  ('limits on dates', $$VALUES (1, date '2024-01-01', 'a'), (1, '2024-01-03', 'b'), (1, '2024-01-09', 'c')$$,
   $$1, min_size => 2, max_span => '2 days'$$, '{a,b}{1,2}1'),
  ('an array has a step for each element', $$VALUES (1, '{b,a,b}'::text[])$$, '1, min_size => 3', '{b,a,b}{1,2,3}1'),
  ('its times are positions, which a NULL takes up too', $$VALUES (1, '{a,b,NULL,c}'::text[])$$,
   '1, min_size => 2, max_gap => 1', '{a,b}{1,2}1'),
  ('a two-dimensional array has a step for each row', $$VALUES (1, '[0:1][5:7]={{b,a,b},{NULL,c,NULL}}'::text[])$$,
   '1, min_size => 3', '{a,b,c}{1,1,2}1'),
  ('a row of NULLs takes up its position', $$VALUES (1, '{{1,2},{NULL,NULL},{3,NULL},{4,5}}'::int[])$$,
   $$1, min_size => 3, max_gap => 1$$, '{3,4,5}{1,2,2}1'),
  ('each array has its own shape', $$VALUES (1, '{{1,2},{3,4}}'::int[]), (2, '{2,3}'), (3, '{{2},{3}}')$$,
   '1, min_size => 2', '{2,3}{1,2}3'),
  ('an empty array is a sequence', $$VALUES (1, '{a,b}'::text[]), (2, '{a}'), (3, '{}'), (4, NULL), (NULL, '{b}')$$,
   '0.5', '{a}{1}2'),
  ('only empty arrays', $$VALUES (1, '{}'::int[])$$, 'top_k => 1', NULL),
  ('no rows', 'SELECT 1, 1, 1 WHERE false', $$1, kind => 'maximal'$$, NULL)
) t(what, source, arguments, expected);

CREATE TEMP TABLE pairs AS VALUES (1, '{a,b}'::text[]), (2, '{a,b}');
SELECT is((SELECT max(size) FROM mine_episodes('pairs', min_count => 1)), 2, 'as a log, two columns are one sequence')
FROM generate_series(1, 2);
SELECT is(pg_temp.mined('1, min_size => 2', 'pairs'), '{a,b}{1,2}2', 'and the cache keeps the two readings apart');

SELECT throws_ok(format('SELECT * FROM mine_sequences(%L, %s)', source, arguments), code, NULL,
                 concat_ws(', ', source, arguments))
FROM (VALUES
  (NULL, '1', '22004'),
  ('trips', 'max_size => 2', '22023'),
  ('trips', '1.5', '22023'),
  ('trips', $$1, kind => 'open'$$, '22023'),
  ('trips', $$top_k => 1, kind => 'maximal'$$, '22023'),
  ('trips', $$1, kind => 'closed', max_gap => 9$$, '22023'),
  ('trips', $$1, kind => 'maximal', max_gap => 9$$, '22023'),
  ('trips', '1, min_size => 3, max_size => 2', '22023'),
  ('trips', '1, min_gap => 3, max_gap => 2', '22023'),
  ('trips', $$1, max_span => interval '1 day'$$, '22023'),
  ('trips', $$1, containing => '{NULL}'$$, '22023'),
  ('VALUES (1, 1, 1)', $$1, containing => '{x}'$$, '22023'),
  ('VALUES (ARRAY[1])', '1', '42804'),
  ('VALUES (1, 1)', '1', '42804'),
  ('VALUES (1, 1, 1, 1, 1)', '1', '42804'),
  ($$VALUES (1, 'noon', 1)$$, '1', '42804'),
  ($$VALUES ('{}'::json, ARRAY[1])$$, '1', '42804'),
  ($$VALUES (1, ARRAY['{}'::json])$$, '1', '42804'),
  ($$VALUES (1, 'NaN'::float8, 1)$$, '1', '22000'),
  ('VALUES (1, ARRAY[[[1]]])', '1', '22000'),
  ('VALUES (1, ARRAY[1]), (1, ARRAY[2])', '1', '22000'),
  ('VALUES (1.0, ARRAY[1]), (1.00, ARRAY[2])', '1', '22000'),
  ('SELECT 1, g / 5, g FROM generate_series(1, 50) g', '1', '54000')
) t(source, arguments, code);

SET LOCAL pg_patterns.max_results = 3;
SELECT lives_ok($$SELECT * FROM mine_sequences('trips', 0.5, kind => 'closed')$$, 'max_results counts closed rows');
SELECT lives_ok($$SELECT * FROM mine_sequences('SELECT g, 1, g FROM generate_series(1, 9) g', 0.1, kind => 'maximal', top_k => 3)$$,
                'and those that top_k leaves');
SELECT throws_ok($$SELECT * FROM mine_sequences('trips', 0.5)$$, '54000');

SELECT * FROM finish();
ROLLBACK;
