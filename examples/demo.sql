-- Generates some tables, plants a pattern in each, and finds it again.
CREATE EXTENSION IF NOT EXISTS pg_patterns;
SELECT setseed(0.25) \gset

\echo
\echo '1. Matching. 50,000 random signals of 32 points; three are noisy copies of one wave.'
CREATE TABLE signals AS
SELECT id, CASE WHEN id % 16000 = 0 THEN 'planted copy' ELSE 'noise' END AS origin,
       ARRAY(SELECT CASE WHEN id % 16000 = 0 THEN sin(t / 5.0) + random() / 10 ELSE 2 * random() - 1 END
             FROM generate_series(1, 32) t)::real[] AS shape
FROM generate_series(1, 50000) id;

\set ECHO queries
SELECT id, origin, round(distance::numeric, 2) AS distance
FROM patternMatch('SELECT id, shape FROM signals',
                  ARRAY(SELECT sin(t / 5.0) FROM generate_series(1, 32) t), k => 5)
JOIN signals USING (id) ORDER BY distance;
\set ECHO none

\echo '2. The index. A search among the planted copies sees one that was inserted a moment before.'
CREATE INDEX ON signals USING patterns (shape, origin);
-- The first search loads it.
SELECT id FROM patternMatch('SELECT id, shape FROM signals', array_fill(0, ARRAY[32]), k => 1) \gset

\set ECHO queries
INSERT INTO signals SELECT 777777, 'planted copy', ARRAY(SELECT sin(t / 5.0) FROM generate_series(1, 32) t);
SELECT id, round(distance::numeric, 2) AS distance
FROM patternMatch('SELECT id, shape FROM signals WHERE origin = $1',
                  ARRAY(SELECT sin(t / 5.0) FROM generate_series(1, 32) t), k => 2, params => '{planted copy}');
SELECT kernel, rows_read, round(total_ms::numeric, 1) AS total_ms FROM pg_patterns_last_run();
\set ECHO none

\echo '3. Itemsets. 30,000 random orders; one in twenty also has tomato, mozzarella and basil.'
CREATE TABLE order_lines AS
SELECT order_id, 'product_' || floor(300 * random()) AS product
FROM generate_series(1, 30000) order_id, generate_series(1, 6)
UNION ALL
SELECT order_id, unnest('{tomato,mozzarella,basil}'::text[]) FROM generate_series(20, 30000, 20) order_id;

\set ECHO queries
SELECT * FROM mine_itemsets('order_lines', min_support => 0.01, kind => 'closed', min_size => 2);
\set ECHO none

\echo '4. Episodes. 100,000 random alarms; 400 times a fan stalls, and its machine overheats and shuts down.'
CREATE TABLE alarms AS
SELECT (50 * random())::int AS machine, timestamp '2026-01-01' + random() * interval '30 days' AS at,
       'alarm_' || floor(40 * random()) AS alarm
FROM generate_series(1, 100000)
UNION ALL
SELECT n % 50, timestamp '2026-01-01' + n * interval '100 min' + (step + random()) * interval '30 s', alarm
FROM generate_series(1, 400) n, unnest('{fan_stall,overheat,shutdown}'::text[]) WITH ORDINALITY t(alarm, step);

\set ECHO queries
SELECT episode, count FROM mine_episodes('alarms', min_count => 100, max_span => '2 min', min_size => 2);
SELECT function, device, rows_read, round(total_ms) AS total_ms FROM pg_patterns_last_run();
\set ECHO none

\echo '5. A call for each group. The same orders in three shops; only shop 2 sells gin with tonic.'
CREATE TABLE shop_lines AS
SELECT order_id % 3 + 1 AS shop, order_id, product FROM order_lines
UNION ALL
SELECT 2, order_id, unnest('{gin,tonic}'::text[]) FROM generate_series(1, 30000, 30) order_id;

\set ECHO queries
SELECT shop, itemset, count
FROM (SELECT shop, table_of(order_id, product) AS lines FROM shop_lines GROUP BY shop) shops,
     mine_itemsets(lines, min_support => 0.02, kind => 'maximal', min_size => 2)
ORDER BY shop, count DESC;
\set ECHO none

\echo '6. Clustering. 5,000 taxi pickups all over a town, and 2,000 at each of three ranks.'
CREATE TABLE pickups AS
SELECT id, 100 * random() AS x, 100 * random() AS y FROM generate_series(1, 5000) id
UNION ALL
SELECT id, 20 + id % 3 * 30 + random() - 0.5, 70 - id % 3 * 20 + random() - 0.5 FROM generate_series(5001, 11000) id;

\set ECHO queries
SELECT cluster, count(*), round(avg(x)) AS x, round(avg(y)) AS y
FROM dbscan_clusters('pickups', max_distance => 0.3, min_points => 20) JOIN pickups USING (id)
WHERE cluster IS NOT NULL GROUP BY cluster ORDER BY x;
\set ECHO none
