BEGIN;
SELECT no_plan();

-- Seeded baskets over nine items, and the count of every set of them by plain SQL.
CREATE TEMP TABLE lines AS
SELECT basket, item FROM generate_series(1, 300) basket, generate_series(3, 11) item
WHERE abs(hashint4(basket * 16 + item)) % 100 < CASE WHEN item % 3 = basket % 3 THEN 90 ELSE 25 END
   OR item = 11 AND basket % 2 = 0 OR item = 4;
CREATE TEMP TABLE baskets AS SELECT basket, array_agg(item) AS items FROM lines GROUP BY basket;
CREATE TEMP TABLE sets AS
SELECT items, cardinality(items) AS size, (SELECT count(*) FROM baskets b WHERE b.items @> s.items)
FROM (SELECT ARRAY(SELECT i + 3 FROM generate_series(0, 8) i WHERE bits >> i & 1 = 1) AS items
      FROM generate_series(1, 511) bits) s;

CREATE FUNCTION pg_temp.expected(condition text) RETURNS text RETURN format(
  'SELECT items::text[], size, count, count / 300::float8 FROM sets s WHERE count >= 9 AND %s
   ORDER BY count DESC, size, s.items', condition);

SELECT results_eq(format('SELECT * FROM mine_itemsets(%L, 0.03)', expr), pg_temp.expected('true'), name)
FROM (VALUES
  ('lines', 'rows of (basket, item)'),
  ('SELECT * FROM lines ORDER BY hashint4(basket + 1000 * item)', 'rows in any order'),
  ('TABLE lines UNION ALL TABLE lines', 'repeated rows'),
  ('SELECT md5(basket::text)::uuid, item::bigint FROM lines ORDER BY item', 'uuid baskets'),
  ('SELECT round(basket, item % 3), item::numeric FROM lines', 'equal baskets spelled differently'),
  ('SELECT ARRAY[basket, 0], item FROM lines', 'an array as the basket'),
  ('SELECT -basket * 10000000000, item FROM lines', 'large negative baskets'),
  ('baskets', 'rows of (basket, items[])'),
  ('SELECT basket, array_agg(item) FROM lines GROUP BY basket, item % 2', 'a basket in several arrays'),
  ('SELECT items FROM baskets', 'rows of (items[])'),
  ('SELECT ARRAY[items || NULL::int, items || 4]::smallint[] FROM baskets', 'arrays of two dimensions')
) shapes (expr, name);

SELECT results_eq(format('SELECT * FROM mine_itemsets(''lines'', min_count => 9, %s)', options),
                  pg_temp.expected(condition) || tail, options)
FROM (VALUES
  ($$kind => 'closed'$$,
   'NOT EXISTS (SELECT FROM sets t WHERE t.items @> s.items AND t.size > s.size AND t.count = s.count)', ''),
  ($$kind => 'maximal', max_size => 6$$,
   'size <= 6 AND NOT EXISTS (SELECT FROM sets t WHERE t.items @> s.items AND t.size > s.size AND t.count >= 9)', ''),
  ('min_size => 3, max_size => 4', 'size BETWEEN 3 AND 4', ''),
  ($$containing => '{ 10,07}'$$, $$items @> '{7,10}'$$, ''),
  ($$containing => '{}', kind => NULL, min_size => NULL$$, 'true', ''),
  ('top_k => 37, min_size => 2', 'size >= 2', ' LIMIT 37')
) calls (options, condition, tail);

SELECT results_eq($$SELECT * FROM mine_itemsets('lines', top_k => 100)$$,
                  pg_temp.expected('true') || ' LIMIT 100', 'top_k needs no threshold');

SELECT results_eq(
  $$SELECT antecedent, consequent, count, confidence, lift, leverage, antecedent_count, consequent_count
    FROM mine_rules('lines', 0.1, 0.6, min_lift => 1.1, max_size => 4, max_consequent_size => 2)$$,
  $$SELECT a.items::text[], c.items::text[], s.count, confidence, lift,
           s.count / n - (a.count / n) * (c.count / n), a.count, c.count
    FROM sets s JOIN sets a ON s.items @> a.items
    JOIN sets c ON s.items @> c.items AND NOT c.items && a.items AND a.size + c.size = s.size,
    LATERAL (SELECT 300::float8 AS n, s.count::float8 / nullif(a.count, 0) AS confidence) x,
    LATERAL (SELECT s.count * n / nullif(a.count * c.count, 0) AS lift) y
    WHERE s.count >= 30 AND s.size <= 4 AND c.size <= 2 AND confidence >= 0.6 AND lift >= 1.1
    ORDER BY confidence DESC, s.count DESC, a.size, a.items, c.size, c.items$$,
  'rules, their measures and their order');
SELECT is_empty($$SELECT * FROM mine_rules('lines', 0.1, consequent_in => '{}')$$,
                'no consequent is made of no items');

SELECT results_eq(
  $$SELECT itemset, count FROM count_itemsets('lines', 'SELECT items::text[] FROM sets ORDER BY sets.items')$$,
  'SELECT items::text[], count FROM sets ORDER BY sets.items', 'count_itemsets counts every set');
SELECT results_eq(
  $$SELECT itemset, count FROM count_itemsets('SELECT * FROM lines WHERE basket <= $1',
                                              'SELECT ARRAY[$2::int, 4] UNION ALL SELECT ARRAY[4]', '{7,-1}')$$,
  $$VALUES ('{-1,4}'::text[], 0::bigint), ('{4}', 7)$$, 'both expressions take params');

SELECT is_empty($$SELECT * FROM mine_itemsets('SELECT * FROM lines WHERE false', 0.5)$$, 'no baskets');
SELECT is_empty($$SELECT * FROM mine_rules('SELECT NULL::int[]', 1)$$, 'no items');

SELECT throws_ok('SELECT * FROM ' || call, state, NULL, call)
FROM (VALUES
  ($$mine_itemsets('lines')$$, '22023'),
  ($$mine_itemsets('lines', 0.5, kind => 'free')$$, '22023'),
  ($$mine_itemsets('lines', 0.5, min_size => 3, max_size => 2)$$, '22023'),
  ($$mine_itemsets('lines', 0.5, containing => '{tea}')$$, '22023'),
  ($$mine_itemsets('lines', 0.5, containing => '{NULL}')$$, '22023'),
  ($$mine_itemsets('SELECT FROM lines', 0.5)$$, '42804'),
  ($$mine_itemsets('SELECT 1, 2, 3', 0.5)$$, '42804'),
  ($$mine_itemsets('SELECT 1, point(1, 2)', 0.5)$$, '42804'),
  ($$mine_itemsets('SELECT point(1, 2), 1', 0.5)$$, '42804'),
  ($$mine_rules('lines')$$, '22023'),
  ($$mine_rules('lines', 0.5, 1.5)$$, '22023'),
  ($$mine_rules('lines', 0.5, max_size => 1)$$, '22023'),
  ($$mine_rules('lines', 0.5, max_consequent_size => 0)$$, '22023'),
  ($$count_itemsets('lines', NULL)$$, '22004'),
  ($$count_itemsets('lines', 'SELECT 1')$$, '42804'),
  ($$count_itemsets('lines', 'SELECT ARRAY[1, NULL]')$$, '22000'),
  ($$count_itemsets('lines', 'SELECT ARRAY[''tea'']')$$, '22000')
) mistakes (call, state);

SET LOCAL pg_patterns.max_results = 12;
SELECT is((SELECT count(*) FROM mine_rules('SELECT ARRAY[1, 2, 3]', 1)), 12::bigint,
          'exactly max_results rows pass');
SELECT throws_ok($$SELECT * FROM mine_rules('SELECT 1, g FROM generate_series(1, 40) g', 1)$$,
                 '54000', NULL, 'rules that explode');
RESET pg_patterns.max_results;

-- Enough baskets for several slices. Each is the binary digits of its number, so every set of k of
-- the 16 items is in 2^(16 - k) baskets, and 2,516 sets have at most four.
CREATE TEMP TABLE digits AS
SELECT ARRAY(SELECT i FROM generate_series(0, 15) i WHERE n >> i & 1 = 1) FROM generate_series(0, 65535) n;
CREATE FUNCTION pg_temp.right_and_wrong(kernel text, slice_size text) RETURNS bigint[] LANGUAGE sql AS $$
  SELECT set_config('pg_patterns.itemset_kernel', kernel, true),
         set_config('pg_patterns.slice_size', slice_size, true);
  SELECT ARRAY[count(*) FILTER (WHERE count = 65536 >> size), count(*) FILTER (WHERE count <> 65536 >> size)]
  FROM mine_itemsets('digits', min_count => 4096) $$;
SELECT is(pg_temp.right_and_wrong(kernel, slice_size), '{2516,0}', kernel || ', slice_size ' || slice_size)
FROM unnest('{auto,transaction_wise,candidate_wise,tensor}'::text[]) kernel, unnest('{0,64kB}'::text[]) slice_size;

SELECT * FROM finish();
ROLLBACK;
