-- One shard's rows for cluster.sql: noise, with patterns planted in it. psql's variables say which
-- of how many shards this is. Each signal, order and device lies on shard number (id mod shards).
SELECT setseed(:shard / 100.0) \gset

CREATE TABLE signals AS
SELECT id, ARRAY(SELECT CASE WHEN id IN (1001, 2002, 3003) THEN step + random() / 10
                             ELSE 8 * random() END
                 FROM generate_series(1, 8) AS step)::real[] AS samples
FROM generate_series(:shard, 99999, :shards) AS id;

CREATE TABLE order_lines AS
SELECT id AS order_id, product
FROM generate_series(:shard, 39999, :shards) AS id,
     LATERAL (SELECT 'product ' || floor(500 * random()) FROM generate_series(0, id % 5)
              UNION ALL
              SELECT unnest('{tent,stove,lamp}'::text[]) WHERE id % 25 = 0) AS line (product);

CREATE TABLE alarms AS
SELECT device, timestamp '2024-05-01' + minute * interval '1 min' + delay AS at, alarm
FROM generate_series(:shard, 99, :shards) AS device, generate_series(1, 500) AS minute,
     LATERAL (SELECT random() * interval '1 min', 'noise ' || floor(200 * random())
              UNION ALL
              SELECT * FROM (VALUES (interval '0 s', 'fan stopped'), ('10 s', 'overheating'),
                                    ('25 s', 'shutdown')) AS failure
              WHERE (minute + device) % 100 = 0) AS event (delay, alarm);
