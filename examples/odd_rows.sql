-- Finds expense claims whose values are each ordinary, but do not go together.
CREATE EXTENSION IF NOT EXISTS pg_patterns;
SELECT setseed(0.4) \gset

CREATE TABLE claims AS
SELECT row_number() OVER () AS id, kind, round((usual * (0.7 + 0.6 * random()))::numeric, 2) AS amount,
       nights * (1 + (3 * random())::int) AS nights, random() < 0.5 AS is_abroad
FROM (VALUES ('meal', 40, 0), ('train', 120, 0), ('hotel', 400, 1)) kinds(kind, usual, nights),
     generate_series(1, 500);
INSERT INTO claims VALUES (9001, 'meal', 390, 0, false), (9002, 'train', 110, 3, true),
                          (9003, 'hotel', 45, 4, false);

-- gower compares numbers by their ranges, and text and booleans by whether they are equal.
SELECT claims.*, round(score::numeric, 1) AS score
FROM knn_outliers('claims', metric => 'gower') JOIN claims USING (id)
ORDER BY score DESC LIMIT 5;

-- A new claim is scored against those that are known.
SELECT id, round(score::numeric, 1) AS score
FROM knn_outliers('claims', metric => 'gower',
                  query_expr => $$VALUES (1, 'meal', 42, 0, true), (2, 'meal', 42, 2, true)$$);
