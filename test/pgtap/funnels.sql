BEGIN;
SELECT no_plan();

CREATE TEMP TABLE clicks (visit, at, page) AS
VALUES (10, 1, 'view'), (10, 2, 'cart'), (10, 3, 'remove'), (10, 4, 'pay'), (10, 5, 'cart'), (10, 6, 'pay'),
       (9, 1, 'view'), (9, 2, 'cart'), (9, 2, 'remove'), (9, 4, 'logout'), (9, 9, 'pay'), (8, 1, 'cart');

CREATE FUNCTION pg_temp.rows_of(call text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE found text;
BEGIN
  EXECUTE format($q$SELECT string_agg(translate(r::text, '"', ''), ' ') FROM %s r$q$, call) INTO found;
  RETURN found;
END $$;

SELECT is(pg_temp.rows_of(call), expected, call) FROM (VALUES
  ($$funnel('clicks', '{view,cart,pay}')$$, '(9,3,{1,2,9}) (10,3,{1,2,4})'),
  ($$funnel('clicks', '{view,cart,pay}', without => '{NULL,remove}')$$, '(9,3,{1,2,9}) (10,3,{1,5,6})'),
  ($$funnel('clicks', '{view,cart,pay}', without => '{{NULL,NULL},{remove,logout}}')$$, '(9,2,{1,2}) (10,3,{1,5,6})'),
  ($$funnel('clicks', '{view,cart,pay}', without => '{absent,cart}', max_span => 5)$$, '(9,2,{1,2}) (10,3,{1,2,4})'),
  ($$funnel('clicks', '{cart,pay}', contiguous => true)$$, '(8,1,{1}) (9,1,{2}) (10,2,{5,6})'),
  ($$funnel('clicks', '{cart,pay}', min_gap => 3, max_gap => 4)$$, '(8,1,{1}) (9,1,{2}) (10,2,{2,6})'),
  ($$funnel('clicks', '{cart,absent,pay}')$$, '(8,1,{1}) (9,1,{2}) (10,1,{2})'),
  ($$funnel('clicks', '{absent,pay}')$$, NULL),
  ($$funnel('clicks', '{logout}', without => '{}')$$, '(9,1,{4})'),
  ($$funnel('SELECT * FROM clicks WHERE false', '{view}')$$, NULL),
  ($$funnel('SELECT date ''2025-01-01'' + at, page FROM clicks WHERE visit = $1', '{cart,cart}', 3, params => '{10}')$$, '(,2,{2025-01-03,2025-01-06})'),
  ($$sequence_occurrences('clicks', '{remove,cart,remove,pay}', '{1,1,1,2}')$$, '(9,{2,9})'),
  ($$sequence_occurrences('clicks', '{cart,pay}', '{1,2}', max_gap => 1)$$, '(10,{5,6})'),
  ($$sequence_occurrences('clicks', '{cart,absent}', '{1,1}')$$, NULL),
  ($$sequence_occurrences('VALUES (3, ''{}''::int[]), (2, ''{{7,8},{9,NULL}}''), (1, ''{8,7,9}''), (0, NULL)', '{7,9}', '{1,2}')$$, '(1,{2,3}) (2,{1,2})'),
  ($$count_sequences('clicks', 'VALUES (''{remove,cart,pay}''::text[], ''{1,1,2}''::bigint[]), (NULL, ''{1}''), (''{a}'', NULL), (''{cart,absent}'', ''{1,1}'')')$$,
   '({cart,remove,pay},{1,1,2},3,1,0.3333333333333333) ({absent,cart},{1,1},2,0,0)'),
  ($$count_sequences('VALUES (1, ARRAY[5]), (2, NULL)', 'VALUES (''{}''::int[], ''{}''::int[]), (''{5}'', ''{1}'')')$$, '({},{},0,2,1) ({5},{1},1,1,0.5)')
) t(call, expected);

CREATE TEMP TABLE baskets AS
SELECT g / 12 AS customer, abs(hashint4(g)) % 6 AS day, abs(hashint4(-g)) % 5 AS item FROM generate_series(1, 600) g;
CREATE TEMP TABLE mined AS SELECT * FROM mine_sequences('baskets', 0.1, max_gap => 2, max_span => 3);
SELECT cmp_ok((SELECT count(*) FROM mined WHERE size > steps[size]), '>', 20::bigint, 'many patterns have a step of several items');
SELECT results_eq($$SELECT * FROM count_sequences('baskets', 'SELECT items, steps FROM mined', max_gap => 2, max_span => 3)$$,
                  'TABLE mined', 'given patterns count as mined ones do');
SELECT is_empty($$SELECT FROM mined WHERE count <> (SELECT count(*) FROM sequence_occurrences('baskets', items, steps, max_gap => 2, max_span => 3))$$,
                'and have as many occurrences');

SELECT throws_ok(format('SELECT * FROM %s', call), code::char(5), message, call) FROM (VALUES
  ($$funnel('clicks', NULL)$$, '22004', 'steps must not be NULL'),
  ($$funnel('clicks', '{}')$$, '22023', NULL),
  ($$funnel('clicks', '{view,NULL}')$$, '22023', NULL),
  ($$funnel('clicks', array_fill('view'::text, '{1000001}'))$$, '54000', NULL),
  ($$funnel('clicks', '{view,cart,pay}', without => '{remove}')$$, '22023', 'without must have the length 2, one less than steps, but is of length 1'),
  ($$funnel('clicks', '{view,cart}', without => '{}')$$, '22023', NULL),
  ($$funnel('clicks', '{view,cart}', without => '{{{remove}}}')$$, '22023', NULL),
  ($$funnel('clicks', '{view,cart}', without => array_fill('x'::text, '{1,1000001}'))$$, '54000', NULL),
  ($$funnel('baskets', '{1,2}', without => '{x}')$$, '22023', NULL),
  ($$funnel('clicks', '{view}', max_span => -1)$$, '22023', NULL),
  ($$funnel('SELECT 1', '{view}')$$, '42804', NULL),
  ($$sequence_occurrences('clicks', NULL, '{1}')$$, '22004', 'items must not be NULL'),
  ($$sequence_occurrences('clicks', '{view}', NULL)$$, '22004', 'steps must not be NULL'),
  ($$sequence_occurrences('clicks', '{view}', '{1,2}')$$, '22023', 'the pattern has steps of length 2 for items of length 1'),
  ($$sequence_occurrences('clicks', '{view,cart}', '{1,3}')$$, '22023', 'the pattern has steps that do not count up from 1'),
  ($$sequence_occurrences('clicks', '{view,cart}', '{0,1}')$$, '22023', NULL),
  ($$sequence_occurrences('clicks', '{view,cart}', '{1,NULL}')$$, '22023', 'the pattern has steps with a NULL'),
  ($$count_sequences('clicks', 'mined')$$, '42804', NULL),
  ($$count_sequences('clicks', 'SELECT 1, ARRAY[1]')$$, '42804', NULL),
  ($$count_sequences('clicks', 'SELECT ARRAY[1], ARRAY[1.0]')$$, '42804', NULL),
  ($$count_sequences('clicks', 'SELECT ARRAY[1, NULL], ARRAY[1, 2]')$$, '22000', 'row 1 of patterns_expr contains NULL'),
  ($$count_sequences('clicks', 'SELECT ARRAY[1, 2], ARRAY[2, 1]')$$, '22000', 'row 1 of patterns_expr has steps that do not count up from 1')
) t(call, code, message);

SELECT * FROM finish();
ROLLBACK;
