-- What a table expression may be, and whose rights it runs with.
BEGIN;
SELECT no_plan();

CREATE TABLE "Order Lines" (basket int, item text);
INSERT INTO "Order Lines" VALUES (1, 'tea'), (2, 'tea'), (2, 'jam');
CREATE VIEW locking AS SELECT * FROM "Order Lines" FOR SHARE;
CREATE VIEW "values" AS TABLE "Order Lines";
CREATE VIEW rollback AS TABLE "Order Lines";

SELECT is((SELECT count(*) FROM mine_itemsets(expression, 0.5)), 3::bigint, format('%L', expression))
FROM unnest(ARRAY[
  '"Order Lines"', ' public . "Order Lines" ;', '/* all */ "Order Lines" ', 'values', 'rollback',
  'table "Order Lines";', '(select * from "Order Lines")', 'WITH t AS (TABLE "Order Lines") TABLE t',
  'SELECT basket, item FROM "Order Lines" ORDER BY -basket', $$VALUES (1, 'a'), (2, 'a'), (2, 'b')$$,
  'TABLE "Order Lines" UNION ALL TABLE "Order Lines"']) expression;

SELECT throws_ok(format('SELECT * FROM mine_itemsets(%L, 1)', expression), code::char(5), NULL,
                 format('%L gives %s', expression, code))
FROM (VALUES
  (NULL, '22004'), ('', '22023'), (';', '22023'), ('COMMIT', '22023'),
  ('SELECT 1, 1; SELECT 1, 1', '22023'), ('DROP TABLE "Order Lines"', '22023'),
  ('DELETE FROM "Order Lines" RETURNING *', '22023'), ('EXPLAIN SELECT 1, 1', '22023'),
  ('WITH d AS (DELETE FROM "Order Lines" RETURNING *) TABLE d', '22023'),
  ('SELECT * FROM (WITH d AS (DELETE FROM "Order Lines" RETURNING *) TABLE d) s', '22023'),
  ('SELECT * INTO copied FROM "Order Lines"', '22023'),
  ('SELECT * FROM (TABLE "Order Lines" FOR UPDATE) s', '22023'), ('locking', '22023'),
  ('SELECT 1, $1', '22023'), ('SELECT 1, $2000000000', '22023'),
  ('SELEC 1, 1', '42601'), ('"unclosed', '42601'), ('no_such_table', '42P01'),
  ('SELECT g, 1 / (500 - g) FROM generate_series(1, 900) g', '22012'),
  ('SELECT 1, 2, 3', '42804'), ($$SELECT 1, '{}'::json$$, '42804')) t(expression, code);
SELECT is((SELECT count(*) FROM "Order Lines"), 3::bigint, 'what is refused does not run');

SELECT results_eq(
  $$SELECT itemset FROM mine_itemsets('SELECT * FROM "Order Lines" WHERE basket > $1 AND item <> $3', 1,
      params => ARRAY['1', 'unused', 'tea'])$$,
  $$VALUES ('{jam}'::text[])$$, 'parameters take the type of their context');
SELECT results_eq(
  $$SELECT itemset FROM mine_itemsets('SELECT 1, $1', 1, params => ARRAY['''); DROP TABLE x; --'])$$,
  $$VALUES (ARRAY['''); DROP TABLE x; --'])$$, 'parameters stay data');
SELECT is_empty($$SELECT * FROM mine_itemsets('SELECT 1, 1 WHERE 1 = $1', 1, params => '{NULL}')$$,
                'a parameter may be NULL');
SELECT throws_ok($$SELECT * FROM mine_itemsets('SELECT 1, 1', 1, containing => array_fill(NULL::text, '{120000000}'))$$,
                 '53200', NULL, 'arguments count against memory_limit');
SELECT throws_ok($$SELECT * FROM mine_itemsets('SELECT 1, 1 + $1', 1, params => '{x}')$$, '22P02');

SELECT results_eq(
  $$SELECT itemset FROM mine_itemsets(
      $q$SELECT 1, id FROM patternMatch('VALUES (4, 0), (5, 1), (6, 9)', '{0}', 2)$q$, 1, min_size => 2)$$,
  $$VALUES ('{4,5}'::text[])$$, 'calls nest');
SELECT results_eq(
  $$SELECT id FROM patternMatch('SELECT g, g FROM generate_series(1, 9) g WHERE pg_patterns_release()::text = ''''', '{0}', 1)$$,
  'VALUES (1::bigint)', 'a table expression may release what its caller uses');
CREATE FUNCTION endless() RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN RETURN (SELECT count(*) FROM mine_itemsets('SELECT 1, endless()', 1)); END $$;
SELECT throws_ok('SELECT endless()', '54001', NULL, 'endless nesting ends');

CREATE ROLE analyst;
CREATE TYPE secret AS ENUM ('a');
CREATE FUNCTION reveal(secret) RETURNS text RETURN 'revealed';
CREATE CAST (secret AS text) WITH FUNCTION reveal;
REVOKE ALL ON FUNCTION reveal FROM PUBLIC;
SET ROLE analyst;
SELECT throws_ok($$SELECT * FROM mine_itemsets('"Order Lines"', 1)$$, '42501', NULL, 'the caller needs SELECT');
SELECT throws_ok($$SELECT * FROM mine_itemsets('SELECT 1, ''a''::secret', 1)$$, '42501', NULL,
                 'and the right to cast items to text');
SELECT throws_ok($$SET pg_patterns.memory_limit = '1TB'$$, '42501');
SELECT throws_ok($$SET pg_patterns.gpu_memory_limit = '1TB'$$, '42501');
RESET ROLE;

CREATE SCHEMA elsewhere;
CREATE TABLE elsewhere."Order Lines" AS VALUES (1, 'far');
SET search_path = elsewhere, public;
SELECT results_eq($$SELECT itemset FROM mine_itemsets('"Order Lines"', 1)$$, $$VALUES ('{far}'::text[])$$,
                  'names follow the search_path');
RESET search_path;

SET transaction_read_only = on;
SELECT is((SELECT count(*) FROM mine_itemsets('"Order Lines"', 0.5)), 3::bigint, 'a read-only transaction');

SELECT * FROM finish();
ROLLBACK;
