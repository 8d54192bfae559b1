-- Generates three tables, plants a pattern in each, and finds it again.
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
