-- The four cluster functions, on a PL/Proxy cluster named "shards" that cluster_shard.sql filled.
-- "make demo-cluster" sets that up and runs this.

\echo 'Signals 1001, 2002 and 3003 are ramps, each on another shard. The four nearest to a ramp:'
SELECT id, round(distance::numeric, 2) AS distance
FROM cluster_patternMatch('shards', 'signals', '{1,2,3,4,5,6,7,8}', k => 4);

\echo 'The queries come from the coordinator. The two signals nearest to a ramp and to a flat line:'
CREATE TEMP TABLE shapes (id, samples) AS
VALUES (1, '{1,2,3,4,5,6,7,8}'::real[]), (2, '{4,4,4,4,4,4,4,4}');
SELECT query_id, rank, id, round(distance::numeric, 2) AS distance
FROM cluster_knn_join('shards', 'signals', 'shapes', k => 2);

\echo 'One order in 25 has a tent, a stove and a lamp. What sells together in 1% of all orders:'
SELECT * FROM cluster_mine_itemsets('shards', 'order_lines', 0.01, min_size => 2);

\echo 'Each of 100 devices fails five times in the same way. What happens within 30 s, 400 times:'
SELECT episode, count, sequences AS devices
FROM cluster_mine_episodes('shards', 'alarms', min_count => 400, max_span => '30 s', min_size => 2);
