-- The matching functions against plain SQL.
BEGIN;
SET client_min_messages = warning;
SELECT no_plan();
DO $$ BEGIN PERFORM setseed(0.3); END $$;

CREATE TABLE items AS
SELECT g AS id, 'label ' || g % 3 AS label, 100 * random() AS target,
       ARRAY[random(), random(), random(), 3 * random(), random()] AS v
FROM generate_series(1, 400) g;
CREATE VIEW searched AS SELECT id, v FROM items;
CREATE VIEW asked AS SELECT id, v FROM items WHERE id % 40 = 0;

CREATE FUNCTION plain_distance(metric text, a float8[], b float8[]) RETURNS float8 LANGUAGE sql AS $$
  SELECT CASE metric
    WHEN 'l2' THEN sqrt(sum((p - x) ^ 2))
    WHEN 'mixed_euclidean' THEN sqrt(sum((p - x) ^ 2))
    WHEN 'l1' THEN sum(abs(p - x))
    WHEN 'chebyshev' THEN max(abs(p - x))
    WHEN 'cosine' THEN 1 - sum(p * x) / sqrt(sum(p * p) * sum(x * x))
    WHEN 'correlation' THEN 1 - corr(p, x)
    WHEN 'inner_product' THEN -sum(p * x)
    WHEN 'kl' THEN sum(ps * ln(ps / xs))
    WHEN 'jensen_shannon' THEN sqrt(abs(sum(ps * ln(2 * ps / (ps + xs)) + xs * ln(2 * xs / (ps + xs))) / 2))
    WHEN 'kl_skip_zeros' THEN sum(p * ln(p / x)) END
  FROM (SELECT p, x, p / sum(p) OVER () AS ps, x / sum(x) OVER () AS xs FROM unnest(a, b) t(p, x)) t
$$;
CREATE TABLE pairs AS
SELECT metric, q.id AS query_id, t.id, t.label, t.target, distance,
       rank() OVER (PARTITION BY metric, q.id ORDER BY distance, t.id)
FROM unnest('{l2,l1,chebyshev,cosine,correlation,inner_product,kl,jensen_shannon,kl_skip_zeros,mixed_euclidean}'::text[]) metric,
     asked q, items t, plain_distance(metric, q.v, t.v) distance
WHERE q.id <> t.id;

CREATE FUNCTION check_joins(kernel text) RETURNS SETOF text LANGUAGE sql AS $$
  SELECT set_config('pg_patterns.match_kernel', kernel, true);
  SELECT results_eq(
    format('SELECT query_id::int, id::int, rank, round(distance::numeric, 8)
            FROM knn_join(''searched'', ''asked'', 7, %L, exclude_self => true)', metric),
    format('SELECT query_id, id, rank, round(distance::numeric, 8) FROM pairs
            WHERE metric = %L AND rank <= 7 ORDER BY 1, 3', metric),
    format('knn_join under %s with kernel %s', metric, kernel))
  FROM pairs GROUP BY metric
$$;
SELECT check_joins(kernel) FROM unnest('{scan,tiled,tensor,auto}'::text[]) kernel;

SELECT results_eq(
  format('SELECT m.id::int, round(distance::numeric, 8) FROM items,
          patternMatch(''SELECT id, v FROM items WHERE id <> 40'', v, 20, %L) m WHERE items.id = 40', metric),
  format('SELECT id, round(distance::numeric, 8) FROM pairs
          WHERE metric = %L AND query_id = 40 AND rank <= 20 ORDER BY rank', metric),
  'patternMatch under ' || metric)
FROM pairs WHERE metric <> 'mixed_euclidean' GROUP BY metric;

SELECT results_eq(
  $$SELECT query_id::int, id::int FROM knn_join('searched', 'asked', max_distance => 0.6, exclude_self => true)$$,
  $$SELECT query_id, id FROM pairs WHERE metric = 'l2' AND distance <= 0.6 ORDER BY 1, rank$$,
  'a radius without k');
SELECT is((SELECT count(*) FROM knn_join('searched', 'asked')), 50::bigint, 'k is 5 without either');

CREATE TABLE weighted AS
SELECT weights, query_id, label, target, rank,
       CASE weights WHEN 'uniform' THEN 1 WHEN 'distance' THEN 1 / distance
                    ELSE 1 - distance / sum(distance) OVER (PARTITION BY weights, query_id) END AS w
FROM pairs, unnest('{uniform,distance,linear}'::text[]) weights WHERE metric = 'l1' AND rank <= 6;

SELECT results_eq(
  format($$SELECT id::int, round(prediction::numeric, 8) FROM knn_regress('SELECT id, target, v FROM items',
           'asked', 6, 'l1', %L, exclude_self => true)$$, weights),
  format('SELECT query_id, round((sum(w * target) / sum(w))::numeric, 8) FROM weighted
          WHERE weights = %L GROUP BY 1 ORDER BY 1', weights),
  'knn_regress with weights ' || weights)
FROM weighted GROUP BY weights;

SELECT results_eq(
  format($$SELECT id::int, label, round(confidence::numeric, 8), (votes ->> label)::float8 = confidence
           FROM knn_classify('SELECT id, label, v FROM items', 'asked', 6, 'l1', %L, exclude_self => true)$$,
         weights),
  format('SELECT DISTINCT ON (1) query_id, label,
                 round((sum(w) / sum(sum(w)) OVER (PARTITION BY query_id))::numeric, 8), true
          FROM weighted WHERE weights = %L GROUP BY 1, 2 ORDER BY 1, 3 DESC, min(rank)', weights),
  'knn_classify with weights ' || weights)
FROM weighted GROUP BY weights;

SELECT results_eq(
  $$SELECT votes, votes::text, votes -> '"é""é"2', jsonb_hash(votes) FROM knn_classify(
      'SELECT g, repeat(''"é"'', g % 7) || g, g FROM generate_series(1, 200) g', 'VALUES (1, 0)', 80)$$,
  $$SELECT votes, votes::text, '0.0125'::jsonb, jsonb_hash(votes) FROM (
      SELECT jsonb_object_agg(repeat('"é"', g % 7) || g, 0.0125) AS votes FROM generate_series(1, 80) g) t$$,
  'votes of many labels are the jsonb that PostgreSQL builds');

SELECT results_eq(
  $$SELECT id::int FROM knn_join('SELECT id, v[1], v[4] FROM items', 'VALUES (1, 0.5, 2)', 30, 'l1',
                                 scale => 'zscore')$$,
  'SELECT id FROM items ORDER BY abs(v[1] - 0.5) / stddev_pop(v[1]) OVER () +
                                 abs(v[4] - 2) / stddev_pop(v[4]) OVER () LIMIT 30',
  'zscore');
SELECT results_eq(
  $$SELECT id::int FROM knn_join('SELECT id, label, target FROM items', 'VALUES (1, ''label 1'', 20)', 200, 'gower')$$,
  $$SELECT id FROM items ORDER BY (label <> 'label 1')::int +
      abs(target - 20) / (max(target) OVER () - min(target) OVER ()) LIMIT 200$$,
  'gower');

SELECT * FROM finish();
ROLLBACK;
