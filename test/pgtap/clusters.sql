BEGIN;
SELECT no_plan();

CREATE TEMP TABLE spots (id, x) AS VALUES (8, 40), (4, 10), (5, 11), (6, 12), (1, 0), (2, 1), (3, 2), (7, 4);
CREATE TEMP VIEW named AS SELECT chr(105 - id) AS id, x FROM spots;

-- A row for each row, by id
SELECT results_eq($$SELECT * FROM dbscan_clusters('spots', 2, 4)$$,
  $$VALUES (1::bigint, 1, false), (2, 1, false), (3, 1, true), (4, NULL, false), (5, NULL, false), (6, NULL, false),
           (7, 1, false), (8, NULL, false)$$, 'cores, edges and noise');
SELECT results_eq($$SELECT * FROM hdbscan_clusters('spots', 3)$$,
  $$VALUES (1::bigint, 1, 1::float8), (2, 1, 1), (3, 1, 1), (4, 2, 1), (5, 2, 1), (6, 2, 1), (7, 1, 2 / 3::float8), (8, NULL, 0)$$,
  'strengths');
SELECT results_eq($$SELECT * FROM kmeans_clusters('SELECT * FROM spots WHERE id < 7', 2)$$,
  $$VALUES (1::bigint, 1, 1::float8), (2, 1, 0), (3, 1, 1), (4, 2, 1), (5, 2, 0), (6, 2, 1)$$, 'distances from the centres');
SELECT results_eq($$SELECT * FROM knn_outliers('VALUES (3, 5), (1, 0), (2, 1)', 1)$$,
  $$VALUES (1::bigint, 1::float8), (2, 1), (3, 4)$$, 'local outlier factors');
SELECT is_empty(format('SELECT * FROM %s(''SELECT * FROM spots WHERE false'', 2)', name), name || ' of no rows')
FROM unnest('{kmeans_clusters,kmeans_centres,dbscan_clusters,hdbscan_clusters,knn_outliers}'::text[]) name;

-- Ids of other types
SELECT results_eq($$SELECT id, cluster FROM dbscan_clusters_as(NULL::text, 'named', 2, 1) WHERE id < 'd'$$,
  $$VALUES ('a', 1), ('b', 2), ('c', 3)$$, 'clusters are numbered in the order of the ids'' type');
SELECT is((SELECT array_agg(size) FROM kmeans_centres('named', 3)), '{1,4,3}', 'kmeans_centres takes any id');
SELECT is((SELECT cluster FROM kmeans_clusters_as(NULL::text, 'named', 2, init_expr => 'VALUES (1, 0), (2, 50)') WHERE id = 'a'),
          2, 'and so does init_expr');
SELECT results_eq($$SELECT * FROM knn_outliers_as(NULL::text, 'spots', 2, 'distance', query_expr => 'VALUES (''q'', 1), (''p'', 50)')$$,
  $$VALUES ('p', 24::float8), ('q', 0.5)$$, 'with query_expr, only its ids are returned');
SELECT throws_ok($$SELECT * FROM hdbscan_clusters('named')$$, '42804');
SELECT throws_ok($$SELECT * FROM kmeans_centres('VALUES (point(1, 2), 3)', 1)$$, '42804');
SELECT throws_ok($$SELECT * FROM kmeans_centres('SELECT', 1)$$, '42804');
SELECT throws_ok($$SELECT * FROM hdbscan_clusters_as(NULL::text, 'TABLE named UNION ALL VALUES (''c'', 1)')$$,
                 '22000', 'table_expr has several rows with the id "c"');
SELECT throws_ok($$SELECT * FROM knn_outliers('spots', query_expr => 'VALUES (4, 1), (4, 2)')$$,
                 '22000', 'query_expr has several rows with the id 4');

-- k-means
SELECT results_eq($$SELECT * FROM kmeans_centres('spots', 3, init_expr => 'VALUES (9, 0), (5, 500), (7, 39)', max_rounds => 0)$$,
  $$VALUES (1, 0::bigint, '{500}'::float8[]), (2, 1, '{39}'), (3, 7, '{0}')$$, 'given centres keep the order of their ids');
SELECT is((SELECT array_agg(centre ORDER BY cluster) FROM kmeans_centres('spots', 2, init_expr => 'VALUES (1, 0), (2, 500)')),
          '{{10},{500}}', 'a centre without rows stays');
SELECT is((SELECT array_agg(centre ORDER BY cluster)
           FROM kmeans_centres('VALUES (1, 0, 0), (2, 0, 900), (3, 1, 100), (4, 1, 1000)', 2, scale => 'range',
                               init_expr => 'VALUES (1, 0, 0), (2, 1, 1000)')),
          '{{0,450},{1,550}}', 'scaled centres are in the units of the input');
SELECT is((SELECT centre FROM kmeans_centres('VALUES (1, 0, 4), (2, 0, 40)', 1, 'cosine')), '{0,1}', 'a direction');
SELECT is((SELECT centre FROM kmeans_centres('SELECT g, 0.1::float8 FROM generate_series(1, 3) g', 2147483647, seed => -1)),
          '{0.1}', 'equal rows are their own centre');
SELECT throws_ok($$SELECT * FROM kmeans_centres('spots', 3, init_expr => 'VALUES (1, 0), (2, 1), (3, NULL)')$$,
                 '22023', 'k must be the number of centres in init_expr, 2, but is 3');
SELECT throws_ok($$SELECT * FROM kmeans_centres('spots', 1, init_expr => 'VALUES (1, 0, 0)')$$, '22000');

-- Rows that are left out, and rows without neighbours
SELECT is((SELECT array_agg(id) FROM dbscan_clusters('VALUES (1, 0), (2, NULL), (NULL, 1), (3, 1)', 1)), '{1,3}', 'NULLs');
SELECT is((SELECT array_agg(id) FROM knn_outliers('VALUES (1, 0, 0), (2, 1, 1), (3, 1, 2)', metric => 'jensen_shannon')),
          '{2,3}', 'a row without shares');
SELECT is((SELECT array_agg(cluster) FROM dbscan_clusters('VALUES (1, 0, 0), (2, 0, 0), (3, 1, 1), (4, 2, 2)', 0.1, 1, 'cosine')),
          '{1,2,3,3}', 'rows without a direction are not near each other');
SELECT is((SELECT array_agg(cluster)
           FROM dbscan_clusters($$VALUES (1, 0, 'a'), (2, NULL, 'b'), (3, 10, 'b'), (4, 0, 'a')$$, 0.4, 2, 'gower')),
          '{1,2,2,1}', 'a mixed metric fills them in');
SELECT is((SELECT array_agg(cluster) FROM dbscan_clusters($$VALUES (1, B'1100'), (2, B'0011'), (3, B'1101')$$, 1, 2, 'hamming')),
          '{1,NULL,1}', 'bits');
SELECT results_eq($$SELECT * FROM knn_outliers('VALUES (1, 0)')$$, $$VALUES (1::bigint, NULL::float8)$$, 'a single row');
SELECT is((SELECT score FROM knn_outliers('SELECT * FROM spots WHERE false', query_expr => 'VALUES (1, 0)')), NULL, 'no rows');
SELECT is((SELECT array_agg(score) FROM knn_outliers('VALUES (1, 0), (2, 0), (3, 0), (4, 1)', 2)), '{1,1,1,Infinity}',
          'beside more than k equal rows');
SELECT is((SELECT count(cluster) FROM hdbscan_clusters('spots', 2, 2147483647)), 0::bigint, 'too few rows for any core');

-- Many equal rows would otherwise be 10¹⁰ pairs.
CREATE TEMP VIEW twins AS SELECT g, g % 2 FROM generate_series(1, 100000) g;
SELECT is((SELECT count(DISTINCT cluster) FROM hdbscan_clusters('twins')), 2::bigint, 'HDBSCAN of equal rows');
SELECT is((SELECT count(DISTINCT cluster) FROM dbscan_clusters('twins', 0, 50000)), 2::bigint, 'DBSCAN of equal rows');
SELECT is((SELECT max(score) FROM knn_outliers('twins')), 1::float8, 'LOF of equal rows');
SELECT throws_ok($$SELECT * FROM knn_outliers('twins', 2147483647)$$, '53200');

-- Arguments
SELECT throws_ok('SELECT * FROM ' || call, code, NULL, call)
FROM (VALUES ($$kmeans_clusters('spots', 0)$$, '22023'),
             ($$kmeans_clusters('spots', NULL)$$, '22004'),
             ($$kmeans_clusters('spots', 2, 'l1')$$, '22023'),
             ($$kmeans_clusters('spots', 2, max_rounds => -1)$$, '22023'),
             ($$dbscan_clusters('spots', NULL)$$, '22004'),
             ($$dbscan_clusters('spots', -1)$$, '22023'),
             ($$dbscan_clusters('spots', 'NaN')$$, '22023'),
             ($$dbscan_clusters('spots', 1, 0)$$, '22023'),
             ($$dbscan_clusters('spots', 1, metric => 'inner_product')$$, '22023'),
             ($$hdbscan_clusters('spots', 1)$$, '22023'),
             ($$hdbscan_clusters('spots', metric => 'kl_skip_zeros')$$, '22023'),
             ($$knn_outliers('spots', 0)$$, '22023'),
             ($$knn_outliers('spots', method => 'forest')$$, '22023'),
             ($$knn_outliers('spots', metric => 'kl')$$, '22023'),
             ($$knn_outliers(NULL)$$, '22004')) t(call, code);

SELECT * FROM finish();
ROLLBACK;
