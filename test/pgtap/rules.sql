BEGIN;
SELECT no_plan();

-- Seeded baskets over seven items, and the count of every set of them by plain SQL.
CREATE TEMP TABLE lines AS
SELECT basket, item FROM generate_series(1, 200) basket, generate_series(6, 12) item
WHERE abs(hashint4(basket * 16 + item)) % 100 < CASE WHEN item % 3 = basket % 3 THEN 90 ELSE 15 END
   OR item = 6 + basket % 3;
CREATE TEMP TABLE baskets AS SELECT basket, array_agg(item) AS items FROM lines GROUP BY basket;
CREATE TEMP TABLE sets AS
SELECT items, (SELECT count(*) FROM baskets b WHERE b.items @> s.items)
FROM (SELECT ARRAY(SELECT i + 6 FROM generate_series(0, 6) i WHERE bits >> i & 1 = 1) AS items
      FROM generate_series(0, 127) bits) s;
CREATE TEMP TABLE rules AS
SELECT a.items AS antecedent, c.items AS consequent, s.count, a.count AS of_a, c.count AS of_c
FROM sets a JOIN sets c ON NOT a.items && c.items AND c.items <> '{}'
JOIN sets s ON s.items @> (a.items || c.items) AND s.items <@ (a.items || c.items);

-- mine_top_rules

CREATE FUNCTION pg_temp.choose(n bigint, k bigint) RETURNS numeric
RETURN factorial(n) / factorial(k) / factorial(n - k);
CREATE TEMP TABLE improving AS
SELECT r.*, least(1, 2 * 7 * pg_temp.choose(6, cardinality(r.antecedent)) * (
         SELECT max((SELECT sum(pg_temp.choose(r.of_a, i) * pg_temp.choose(b.of_a - r.of_a, b.count - i))
                     FROM generate_series(r.count, least(r.of_a, b.count)) i) / pg_temp.choose(b.of_a, b.count))
         FROM rules b WHERE b.consequent = r.consequent AND b.antecedent <@ r.antecedent
                        AND cardinality(b.antecedent) = cardinality(r.antecedent) - 1)) AS p
FROM rules r
WHERE cardinality(antecedent) IN (1, 2) AND cardinality(consequent) = 1 AND NOT EXISTS (
  SELECT FROM rules b WHERE b.consequent = r.consequent AND b.antecedent <@ r.antecedent
                        AND b.antecedent <> r.antecedent AND b.count * r.of_a >= r.count * b.of_a);

SELECT results_eq(
  format($$SELECT antecedent::int[], consequent::int, count, round(log(p_value)::numeric, 5)
           FROM mine_top_rules('lines', max_size => 3, %s)$$, options),
  format($$SELECT antecedent, consequent[1], count, round(log(p), 5) FROM improving WHERE %s
           ORDER BY %s DESC, count DESC, cardinality(antecedent), 1, 2 LIMIT %s$$, condition, score, k),
  options)
FROM (VALUES
  ('order_by => NULL, top_k => NULL, max_p => NULL, min_confidence => NULL',
   'p <= 0.05', 'count * 200 - of_a * of_c', 20),
  ('top_k => 1000, max_p => 1', 'true', 'count * 200 - of_a * of_c', 1000),
  ($$top_k => 9, order_by => 'LIFT', max_p => 1, min_count => 5$$, 'count >= 5', '1.0 * count / (of_a * of_c)', 9),
  ($$order_by => 'confidence', min_support => 0.1, min_confidence => 0.75, max_p => 0.5$$,
   'count >= 20 AND count >= 0.75 * of_a AND p <= 0.5', '1.0 * count / of_a', 20)
) calls (options, condition, score, k);

CREATE TEMP TABLE tiny AS
SELECT CASE WHEN g <= 3 THEN '{tea,jam}' ELSE '{oil}'::text[] END FROM generate_series(1, 6) g;
SELECT results_eq(
  $$SELECT * FROM mine_top_rules('tiny', max_size => 2, antecedent_in => '{tea}', consequent_in => '{jam,tea,egg}')$$,
  $$VALUES ('{tea}'::text[], 'jam', 3::bigint, 0.5::float8, 1::float8, 2::float8, 0.25::float8, 0.5::float8, 0.05::float8)$$,
  'the lists leave one possible rule, and a p-value that equals max_p passes');
SELECT is_empty('SELECT * FROM ' || call, call)
FROM (VALUES
  ($$mine_top_rules('tiny')$$),
  ($$mine_top_rules('lines', antecedent_in => '{}')$$),
  ($$mine_top_rules('lines', consequent_in => '{99}')$$),
  ($$mine_top_rules('lines', min_count => 1000)$$),
  ($$mine_top_rules('SELECT * FROM lines WHERE false')$$),
  ($$mine_top_rules('SELECT NULL::int[]', max_p => 1)$$),
  ($$count_rules('lines', 'SELECT ARRAY[6], NULL::int UNION ALL SELECT NULL, 6')$$),
  ($$recommend('SELECT ARRAY[6], 7, 1 WHERE false', 'lines')$$),
  ($$recommend('SELECT ''{}''::int[], 7, 1', 'SELECT * FROM lines WHERE false')$$)
) calls (call);

-- count_rules

SELECT results_eq(
  $$SELECT antecedent::int[], consequent::int[], count, antecedent_count, consequent_count
    FROM count_rules('lines', 'SELECT antecedent, consequent::text[] FROM rules
                               WHERE antecedent <> ''{}'' ORDER BY 1 DESC, rules.consequent')$$,
  $$SELECT * FROM rules WHERE antecedent <> '{}' ORDER BY 1 DESC, 2$$, 'every rule, in the order given');
SELECT results_eq(
  $$SELECT * FROM count_rules('baskets', 'SELECT antecedent, consequent FROM mine_rules(''lines'', 0.01, 0)')$$,
  $$SELECT * FROM mine_rules('lines', 0.01, 0)$$, 'the values that mine_rules returns');
SELECT results_eq(
  $q$SELECT r::text FROM count_rules('tiny', $$VALUES ('{tea,jam,tea}'::text[], 'oil'), ('{egg}', 'tea'), ('{tea}', 'egg')$$) r$q$,
  ARRAY['("{jam,tea}",{oil},0,0,0,0,-0.25,0.5,3,3)', '({egg},{tea},0,0,,,0,,0,3)', '({tea},{egg},0,0,0,,0,1,3,0)'],
  'sides are sets, and 0 to 0 is NULL');
SELECT is((SELECT r::text FROM count_rules('SELECT * FROM lines WHERE basket < $1', 'SELECT ARRAY[$1::int], 7', '{0}') r),
          '({0},{7},0,,,,,,0,0)', 'no baskets, and params');

-- recommend

CREATE TEMP TABLE scored AS
SELECT antecedent::text[], consequent, 10 * count / greatest(of_a, 1) AS score FROM rules
WHERE cardinality(antecedent) < 3 AND cardinality(consequent) < 3;
CREATE TEMP TABLE advice AS
SELECT basket::text, rank, item::text, score::float8, antecedent FROM (
  SELECT *, row_number() OVER (PARTITION BY basket ORDER BY score DESC, item) AS rank FROM (
    SELECT DISTINCT ON (basket, item) basket, item, score, antecedent
    FROM baskets JOIN scored ON antecedent::int[] <@ items, unnest(consequent) item WHERE item <> ALL (items)
    ORDER BY basket, item, score DESC, cardinality(antecedent), antecedent::int[]) best) ranked;
SELECT results_eq(format('SELECT * FROM recommend(''scored'', %L, %L)', expr, k),
                  format('SELECT * FROM advice WHERE rank <= %s ORDER BY basket::int, rank', coalesce(k, 5)), name)
FROM (VALUES
  ('baskets', NULL, 'rows of (basket, items[])'),
  ('TABLE baskets ORDER BY basket DESC', 1, 'baskets come in the order of their ids'),
  ('SELECT * FROM lines ORDER BY hashint4(basket + 1000 * item)', 2, 'rows in any order'),
  ('SELECT round(basket, item % 3), item::numeric FROM lines UNION ALL SELECT basket, NULL FROM baskets', 3,
   'equal baskets spelled differently')
) shapes (expr, k, name);
SELECT results_eq(
  $q$SELECT r::text FROM recommend(
    $$VALUES ('{tea}'::text[], 'new', '-Infinity'::real), ('{}', 'tea', 1), ('{tea}', 'tea', 9), ('{egg}', 'jam', 9),
             (NULL, 'a', 1), ('{}', NULL, 1), ('{}', 'b', NULL), ('{NULL}', 'c', 1)$$,
    $$SELECT * FROM (VALUES ('y', true, false), ('x', false, NULL), (NULL, true, true)) t (id, tea, jam)$$) r$q$,
  ARRAY['(x,1,tea,1,{})', '(y,1,new,-Infinity,{tea})'], 'flags, an empty basket, a new item and NULLs');
SELECT is(rows_skipped, 5::bigint, 'what is left out is counted') FROM pg_patterns_last_run();

SELECT throws_ok('SELECT * FROM ' || call, state, NULL, call)
FROM (VALUES
  ($$mine_top_rules(NULL)$$, '22004'),
  ($$mine_top_rules('lines', 0)$$, '22023'),
  ($$mine_top_rules('lines', order_by => 'lift')$$, '22023'),
  ($$mine_top_rules('lines', order_by => 'confidence')$$, '22023'),
  ($$mine_top_rules('lines', order_by => 'support', min_count => 1)$$, '22023'),
  ($$mine_top_rules('lines', max_p => 0)$$, '22023'),
  ($$mine_top_rules('lines', max_p => 1.01)$$, '22023'),
  ($$mine_top_rules('lines', max_p => 'NaN')$$, '22023'),
  ($$mine_top_rules('lines', min_support => 2)$$, '22023'),
  ($$mine_top_rules('lines', min_confidence => -1)$$, '22023'),
  ($$mine_top_rules('lines', max_size => 1)$$, '22023'),
  ($$mine_top_rules('lines', antecedent_in => '{tea}')$$, '22023'),
  ($$mine_top_rules('lines', consequent_in => '{NULL}')$$, '22023'),
  ($$mine_top_rules('SELECT 1, 2, 3')$$, '42804'),
  ($$count_rules('lines', NULL)$$, '22004'),
  ($$count_rules('lines', 'SELECT ARRAY[6]')$$, '42804'),
  ($$count_rules('lines', 'SELECT 6, 7')$$, '42804'),
  ($$count_rules('lines', 'scored')$$, '42804'),
  ($$count_rules('lines', 'SELECT ''{}''::int[], 7')$$, '22000'),
  ($$count_rules('lines', 'SELECT ARRAY[6], ''{}''::int[]')$$, '22000'),
  ($$count_rules('lines', 'SELECT ARRAY[6, 99], ''099''')$$, '22000'),
  ($$count_rules('lines', 'SELECT ARRAY[6, NULL], 7')$$, '22000'),
  ($$count_rules('lines', 'SELECT ARRAY[6], ''tea''')$$, '22000'),
  ($$recommend(NULL, 'lines')$$, '22004'),
  ($$recommend('scored', NULL)$$, '22004'),
  ($$recommend('scored', 'lines', 0)$$, '22023'),
  ($$recommend('scored', 'SELECT items FROM baskets')$$, '42804'),
  ($$recommend('SELECT ARRAY[6], 7', 'lines')$$, '42804'),
  ($$recommend('SELECT ARRAY[6], 7, ''high''', 'lines')$$, '42804'),
  ($$recommend('SELECT ARRAY[6], 7, ARRAY[1]', 'lines')$$, '42804'),
  ($$recommend('SELECT ARRAY[6], 7, ''NaN''::numeric', 'lines')$$, '22000'),
  ($$recommend('SELECT ARRAY[''tea''], 7, 1', 'lines')$$, '22000')
) mistakes (call, state);

SET LOCAL pg_patterns.max_results = 3;
SELECT is((SELECT count(*) FROM mine_top_rules('lines', 3)), 3::bigint, 'exactly max_results rows pass');
SELECT throws_ok($$SELECT * FROM mine_top_rules('lines', 4)$$, '54000', NULL, 'one more does not');

SELECT * FROM finish();
ROLLBACK;
