-- From order lines to "customers also bought", as a table that a nightly job refreshes.
CREATE EXTENSION IF NOT EXISTS pg_patterns;
SELECT setseed(0.1) \gset

CREATE TABLE products AS
SELECT id, coalesce(('{tent,pegs,mallet,stove,gas}'::text[])[id], 'product ' || id) AS name
FROM generate_series(1, 80) id;

CREATE TABLE sales AS
SELECT order_id, date '2026-01-01' + order_id % 90 AS day, product_id
FROM generate_series(1, 20000) order_id,
     unnest(ARRAY[1 + floor(80 * random()), 1 + floor(80 * random()) + 0 * order_id]::int[]
            || CASE order_id % 25 WHEN 0 THEN '{1,2,3}' WHEN 1 THEN '{4,5}' ELSE '{}'::int[] END) product_id;

CREATE TABLE recommendations (if_bought int[], offer int, confidence float8, lift float8);

CREATE PROCEDURE refresh_recommendations(since date, least_confidence float8) LANGUAGE sql AS $$
  DELETE FROM recommendations;
  INSERT INTO recommendations
  SELECT antecedent::int[], consequent[1]::int, confidence, lift
  FROM mine_rules('SELECT order_id, product_id FROM sales WHERE day >= $1',
                  min_support => 0.005, min_confidence => least_confidence, min_lift => 2,
                  max_consequent_size => 1, params => ARRAY[since::text]);
$$;

CALL refresh_recommendations('2026-02-01', 0.5);

-- What to offer someone with a tent and a stove in the cart.
SELECT name, round(max(confidence)::numeric, 2) AS confidence
FROM recommendations JOIN products ON id = offer
WHERE if_bought <@ '{1,4}' AND offer <> ALL ('{1,4}')
GROUP BY name ORDER BY 2 DESC, name;
