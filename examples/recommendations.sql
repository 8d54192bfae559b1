-- From order lines to "customers also bought": learn rules from January and February, check them on
-- March, and see whether they beat offering the best sellers.
CREATE EXTENSION IF NOT EXISTS pg_patterns;
SELECT setseed(0.1) \gset

CREATE TABLE products AS
SELECT id, coalesce(('{tent,pegs,mallet,stove,gas}'::text[])[id], 'product ' || id) AS name
FROM generate_series(1, 80) id;

-- Two products at random, the high numbers more often, and now and then most of a kit.
CREATE TABLE sales AS
SELECT DISTINCT order_id, date '2026-01-01' + order_id % 90 AS day, product_id
FROM (SELECT order_id, 80 - floor(80 * random() ^ 2)::int AS product_id
      FROM generate_series(1, 20000) order_id, generate_series(1, 2)
      UNION ALL
      SELECT order_id, product_id
      FROM generate_series(1, 20000) order_id,
           unnest(CASE order_id % 11 WHEN 0 THEN '{1,2,3}' WHEN 1 THEN '{4,5}'::int[] END) product_id
      WHERE random() < 0.8) lines;

CREATE VIEW past AS SELECT order_id, product_id FROM sales WHERE day < '2026-03-01';
CREATE VIEW held_out AS SELECT order_id, product_id FROM sales WHERE day >= '2026-03-01';

CREATE TABLE rules AS SELECT * FROM mine_top_rules('past', top_k => 1000);

-- Do the best of them hold on orders that they were not learnt from?
SELECT ARRAY(SELECT name FROM products WHERE id = ANY (r.antecedent::int[]) ORDER BY id) AS bought,
       name AS offer, round(r.confidence::numeric, 2) AS confidence,
       round(later.confidence::numeric, 2) AS in_march
FROM rules r
JOIN count_rules('held_out', 'SELECT antecedent, consequent FROM rules') later
  ON later.antecedent = r.antecedent AND later.consequent = ARRAY[r.consequent]
JOIN products ON id = r.consequent::int
ORDER BY r.leverage DESC, bought LIMIT 5;

-- A rule without an antecedent fires for every cart, so these offer the best sellers.
CREATE TABLE popular AS
SELECT '{}'::text[] AS antecedent, itemset[1] AS consequent, support AS score
FROM mine_itemsets('past', top_k => 20, max_size => 1);
CREATE VIEW rules_then_popular AS SELECT antecedent, consequent, confidence FROM rules UNION ALL TABLE popular;

-- Hide one product of each March order, and count how often it is among three offers for the rest.
CREATE TABLE carts AS
SELECT order_id, products[1] AS hidden, products[2:] AS cart
FROM (SELECT order_id, array_agg(product_id ORDER BY md5(order_id || ' ' || product_id)) AS products
      FROM held_out GROUP BY order_id) orders;

SELECT offers, round(100.0 * count(*) / (SELECT count(*) FROM carts), 1) AS percent_found
FROM unnest('{popular,rules_then_popular}'::text[]) offers,
     recommend(offers, 'SELECT order_id, cart FROM carts', k => 3)
     JOIN carts ON order_id = basket::int AND hidden = item::int
GROUP BY offers ORDER BY offers;

-- What to offer someone with a tent and a stove in the cart.
SELECT name, round(score::numeric, 2) AS score
FROM recommend('rules_then_popular', 'SELECT 0, $1::int[]', k => 4, params => ARRAY['{1,4}'])
JOIN products ON id = item::int ORDER BY rank;
