-- Chooses k by leave-one-out, then scores new customers with the best one.
CREATE EXTENSION IF NOT EXISTS pg_patterns;
SELECT setseed(0.2) \gset

CREATE TABLE customers AS
SELECT id, plan, months, tickets,
       CASE WHEN id <= 4000 THEN tickets - months / 8.0 + 2 * (plan = 'trial')::int + 3 * random() > 5 END
         AS churned
FROM (SELECT id, ('{trial,basic,pro}'::text[])[1 + id % 3] AS plan,
             floor(48 * random()) AS months, floor(8 * random()) AS tickets
      FROM generate_series(1, 4100) id) t;

CREATE VIEW history AS SELECT id, churned, plan, months, tickets FROM customers WHERE churned IS NOT NULL;
CREATE VIEW history_features AS SELECT id, plan, months, tickets FROM history;
CREATE VIEW newcomers AS SELECT id, plan, months, tickets FROM customers WHERE churned IS NULL;
CREATE TABLE trials (k int, accuracy numeric);
CREATE TABLE scores (id bigint, risk float8);

CREATE PROCEDURE score_newcomers(candidates int[]) LANGUAGE plpgsql AS $$
DECLARE best int;
BEGIN
  TRUNCATE trials, scores;
  -- Both inputs are read once, however many candidates there are.
  INSERT INTO trials
  SELECT k, round(avg((label::bool = churned)::int), 3)
  FROM unnest(candidates) k,
       knn_classify('history', 'history_features', k, scale => 'zscore', exclude_self => true)
       JOIN history USING (id)
  GROUP BY k;
  SELECT k INTO best FROM trials ORDER BY accuracy DESC, k LIMIT 1;
  INSERT INTO scores
  SELECT id, coalesce((votes ->> 'true')::float8, 0)
  FROM knn_classify('history', 'newcomers', best, scale => 'zscore');
END $$;

CALL score_newcomers('{1,5,15,45}');
SELECT * FROM trials ORDER BY k;
SELECT id, plan, months, tickets, risk FROM scores JOIN customers USING (id) ORDER BY risk DESC, id LIMIT 5;
