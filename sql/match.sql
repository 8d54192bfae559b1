CREATE TEMP TABLE shops (id int, name text COLLATE "C", kind text, x real, y real, sales float8);
INSERT INTO shops VALUES (3, 'c', 'bar', 3, 4, 30), (1, 'd', 'cafe', 0, 0, 10), (2, 'b', 'bar', -3, 4, 20),
  (4, 'a', 'cafe', 6, 8, 40), (5, 'e', NULL, NULL, 1, 50), (NULL, NULL, 'bar', 1, 1, 60);

SELECT * FROM patternMatch('SELECT id, x, y FROM shops', '{0,0}');
SELECT * FROM patternmatch_as(NULL::text, 'SELECT name, x, y FROM shops', '{0,0}', 2, 'Manhattan');
SELECT * FROM patternMatch('VALUES (1, 1, 1), (2, 0, 5), (3, 0, 0), (4, NULL, 1)', '{2,2}', metric => 'kl');
SELECT * FROM patternMatch('SELECT id, x, y FROM shops WHERE id <= $1', '{0,0}', max_distance => 5,
                           params => '{2}');
DELETE FROM shops WHERE id IS NULL;

SELECT * FROM knn_join('SELECT id, x, y FROM shops', 'SELECT id, x, y FROM shops', 2, 'chebyshev',
                       exclude_self => true);
SELECT * FROM knn_join_as(NULL::text, 'SELECT name, kind, x FROM shops', $$VALUES ('q', 'pub', 3), ('p', NULL, 1.5)$$,
                          2, 'mixed_euclidean');
SELECT * FROM knn_classify('SELECT id, kind, x, y FROM shops', 'VALUES (9, 0, 3), (8, NULL, 0), (7, 6, 8)', 3, 'l1');
SELECT * FROM knn_regress('SELECT id, sales, kind, x FROM shops', $$VALUES (1, 'bar', 0), (2, 'cafe', 6)$$, 2,
                          'gower', 'distance');

-- What users are told
SELECT * FROM patternMatch('SELECT id, ARRAY[x, y, x] FROM shops WHERE id = 4', '{0,0}');
SELECT * FROM patternMatch_as(NULL::text, $$VALUES ('odd one', '-Infinity'::real)$$, '{0}');
SELECT * FROM patternMatch('VALUES (7, -0.1::real, 1::real)', '{1,1}', metric => 'jensen_shannon');
SELECT * FROM patternMatch('SELECT name, x FROM shops', '{0}');
SELECT * FROM patternMatch('SELECT id, kind FROM shops', '{0}');
SELECT * FROM patternMatch('SELECT id, now() FROM shops', '{0}');
SELECT * FROM patternMatch('SELECT id FROM shops', '{0}');
SELECT * FROM patternMatch('SELECT id, x FROM shops', '{0}', metric => 'minkowski');
SELECT * FROM patternMatch('SELECT id, x FROM shops', '{0}', metric => 'gower');
SELECT * FROM patternMatch('SELECT id, x FROM shops', '{0}', metric => 'kl');
SELECT * FROM patternMatch('SELECT id, x FROM shops', '{0}', smoothing => 1);
SELECT * FROM knn_join($$VALUES (1, '{1,2}'::int[]), (2, '{1}')$$, 'VALUES (1, 0, 0)');
SELECT * FROM knn_join('SELECT id, x, y FROM shops', 'VALUES (9, 0)');
SELECT * FROM knn_classify('SELECT id, name, kind, x FROM shops', 'VALUES (9, 0, 0)');
SELECT * FROM knn_classify('SELECT id, name, kind, x FROM shops', 'VALUES (9, true, 0)');
SELECT * FROM knn_regress('SELECT id, kind, x FROM shops', 'VALUES (9, 0)');
SELECT * FROM knn_regress('SELECT id, sales, x FROM shops', 'VALUES (9, 0)', 1, 'inner_product', 'linear');
SET pg_patterns.max_results = 3;
SELECT * FROM knn_join('SELECT id, y FROM shops', 'VALUES (9, 0)', max_distance => 10);
