-- Items of every kind of type are grouped, ordered and printed as plain SQL would.
BEGIN;
SELECT no_plan();

CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
CREATE TYPE pair AS (a int, b text);
CREATE DOMAIN small AS int CHECK (VALUE < 100);
CREATE DOMAIN smalls AS small[];

CREATE FUNCTION pg_temp.agrees(type text, items text[], sort_key text DEFAULT 'item') RETURNS SETOF text
LANGUAGE plpgsql AS $$
DECLARE
  rows text := format('SELECT n, v::%s AS item FROM unnest(%L::text[]) WITH ORDINALITY t(v, n)', type, items);
  wanted text := format('SELECT ARRAY[min(item::text COLLATE "C")] COLLATE "default", count(*) FROM (%s) t
                         GROUP BY item ORDER BY 2 DESC, %s', rows, sort_key);
BEGIN
  RETURN NEXT results_eq(format('SELECT itemset, count FROM mine_itemsets(%L, min_count => 1)', rows),
                         wanted, type);
  RETURN NEXT results_eq(
    format('SELECT itemset, count FROM mine_itemsets(%L, min_count => 1)',
           format('SELECT ARRAY[item] FROM (%s) t', rows)), wanted, type || ' in arrays');
  RETURN NEXT is((SELECT min(count) FROM count_itemsets(rows, 'SELECT ARRAY[unnest($1::text[])]',
                                                        ARRAY[items::text])) > 0, true, type || ' from text');
END $$;

SELECT pg_temp.agrees('smallint', '{10,-2,2,-32768,10}');
SELECT pg_temp.agrees('int', '{10,-2,2,2147483647,5000,70000,5000}');
SELECT pg_temp.agrees('bigint', '{9223372036854775807,-9223372036854775808,0,4294967296}');
SELECT pg_temp.agrees('oid', '{4294967295,1,2147483648,1}');
SELECT pg_temp.agrees('numeric', '{1.00,1.0,10,9,NaN,-0.5}');
SELECT pg_temp.agrees('float8', '{0,-0,NaN,Infinity,1e-300}');
SELECT pg_temp.agrees('real', '{0,-0,-1.5,NaN}');
SELECT pg_temp.agrees('bool', '{t,f,t,f}');
SELECT pg_temp.agrees('text', ARRAY['', ' ', 'NULL', 'a,"b"}', 'é', 'Z', repeat('long', 9000), '']);
SELECT pg_temp.agrees('varchar', '{b,a,ab}');
SELECT pg_temp.agrees('char(4)', '{"a ",a,b}');
SELECT pg_temp.agrees('name', '{b,a,a}');
SELECT pg_temp.agrees('"char"', '{b,a,a}');
SELECT pg_temp.agrees('bytea', ARRAY['\xff', '\x', '\x0001', '\x00']);
SELECT pg_temp.agrees('uuid', ARRAY[md5('1'), md5('2'), md5('3')]);
SELECT pg_temp.agrees('date', '{2024-01-02,1999-12-31,infinity,-infinity}');
SELECT pg_temp.agrees('timestamptz', '{"2024-01-01 12:00+02","2024-01-01 10:00+00","1900-01-01"}');
SELECT pg_temp.agrees('interval', '{"1 day","24 hours","1 min"}');
SELECT pg_temp.agrees('inet', '{10.0.0.10,10.0.0.9}');
SELECT pg_temp.agrees('jsonb', ARRAY['{"a": 1.0}', '{"a": 1}', '[]']);
SELECT pg_temp.agrees('int4range', ARRAY['[1,3)', '[1,2]', 'empty']);
SELECT pg_temp.agrees('mood', '{glad,sad,fine}');
SELECT pg_temp.agrees('pair', ARRAY['(2,a)', '(10,)', '(2,a)']);
SELECT pg_temp.agrees('small', '{10,2}');
SELECT pg_temp.agrees('xid', '{9,10,9,10,7}', 'item::text');

SELECT results_eq(format('SELECT itemset FROM mine_itemsets(%L, 1, min_size => 3)', 'SELECT ' || value),
                  $$VALUES ('{1,2,3}'::text[])$$, value)
FROM unnest(ARRAY[$$'{3,1,2}'::smalls$$, $$'[-5:-3]={3,1,2}'::int[]$$, $$'{{3,1},{2,NULL}}'::bigint[]$$]) value;
SELECT results_eq(format('SELECT distance FROM patternMatch(%L, $p${{0,0},{0,0}}$p$)', 'SELECT 1::small, ' || value),
                  'VALUES (5::float8)', value)
FROM unnest(ARRAY[$$'{3,0,0,4}'::smalls$$, $$'[0:3]={3,0,0,4}'::real[]$$, $$'{{3,0},{0,4}}'::numeric[]$$]) value;

CREATE TABLE altered (gone int, id int, also_gone text, x real);
INSERT INTO altered VALUES (0, 1, '', 3);
ALTER TABLE altered DROP gone, DROP also_gone, ADD y real DEFAULT 4;
SELECT results_eq($$SELECT * FROM patternMatch('altered', '{0,0}')$$, 'VALUES (1::bigint, 5::float8)',
                  'dropped and added columns');

SELECT * FROM finish();
ROLLBACK;
