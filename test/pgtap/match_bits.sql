-- hamming and jaccard: their types, NULLs, and what is refused.
BEGIN;
SET client_min_messages = warning;
SELECT no_plan();

CREATE FUNCTION rows_of(call text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  found text;
BEGIN
  EXECUTE format('SELECT string_agg(r::text, '' '') FROM %s r', call) INTO found;
  RETURN coalesce(found, '');
END $$;
CREATE FUNCTION hint_of(call text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  hint text;
BEGIN
  RETURN rows_of(call);
EXCEPTION WHEN datatype_mismatch THEN
  GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
  RETURN hint;
END $$;
CREATE DOMAIN flags AS bit(8);
CREATE DOMAIN answer AS boolean;

SELECT is(bit_pattern(B'1010000001'), '{1,0,1,0,0,0,0,0,0,1}', 'bit_pattern');
SELECT is(bit_pattern(B''), '{}', 'of no bits');
SELECT is(bit_pattern(NULL), NULL, 'of NULL');
SELECT is(cardinality(bit_pattern(repeat('1', 65536)::varbit)), 65536, 'of the most bits');

SELECT is(rows_of(format($$patternMatch(%L, bit_pattern(B'1101000010000011'), 1, 'hamming')$$, 'SELECT 1, ' || features)),
          '(1,0)', features)
FROM unnest(ARRAY[$$B'1101000010000011'$$, $$X'd083'::varbit$$, $$'\xd083'::bytea$$, $$X'd0'::flags, '\x83'::bytea$$,
  $$true, '\xa1'::bytea, B'0000011'$$, $$B'110', B'', B'100001000001', true::answer$$,
  $$'{t,t,f,t,f,f,f,f,t,f,f,f,f,f,t,t}'::bool[]$$, $$true, '{{t,f,t,f,f},{f,f,t,f,f}}'::answer[], '{}'::bool[], B'00011'$$,
  $$('{NULL,t,t,f}'::bool[])[2:4], ~B'0111101111100'$$]) features;

-- Rows of many columns that begin at every place in a byte, against PostgreSQL's own operators.
SELECT setseed(0.19);
CREATE TABLE parts AS
SELECT id, id % 4 AS label, left(b, id % 9)::varbit AS head, substr(b, id % 9 + 1, 1) = '1' AS flag,
       string_to_array(substr(b, id % 9 + 2, 20), NULL)::bool[] AS flags, substr(b, id % 9 + 22)::varbit AS tail,
       b::varbit AS whole
FROM generate_series(1, 400) id,
     LATERAL (SELECT string_agg((random() < 0.2)::int::text, '') FROM generate_series(1, 131) WHERE id > 0) t(b);
CREATE VIEW pairs AS
SELECT q.id AS query_id, p.id, metric,
       bit_count(p.whole # q.whole) / CASE metric WHEN 'hamming' THEN 1 ELSE bit_count(p.whole | q.whole) END::float8 AS distance
FROM parts p, parts q, unnest('{hamming,jaccard}'::text[]) metric WHERE q.id <= 70;
SELECT results_eq(
  format($$SELECT * FROM knn_join('SELECT id, head, flag, flags, tail FROM parts', 'SELECT id, whole FROM parts WHERE id <= 70', 6, %L)$$, metric),
  format($$SELECT * FROM (SELECT query_id::int8, id::int8, row_number() OVER (PARTITION BY query_id ORDER BY distance, id) AS rank, distance
                          FROM pairs WHERE metric = %L) t WHERE rank <= 6 ORDER BY 1, 3$$, metric), metric)
FROM unnest('{hamming,jaccard}'::text[]) metric;

CREATE TABLE wide AS SELECT g AS id, rpad(repeat('1', g), 65536, '0')::varbit AS v FROM generate_series(1, 3) g;
CREATE TABLE votes (id, label, v) AS VALUES (1, 10, B'1100'), (2, 10, B'1110'), (3, 40, B'0011'), (4, 40, NULL);
CREATE TABLE votes_of_none (id int, v bit(4));

SELECT is(rows_of(call), expected, title) FROM (VALUES
  ('the most bits, compressed', $$patternMatch('wide', bit_pattern((SELECT v FROM wide WHERE id = 2)), 2, 'hamming')$$, '(2,0) (1,1)'),
  ('no bits on either side', $$patternMatch('VALUES (1, B''00''), (2, B''01'')', '{0,0}', metric => 'Tanimoto')$$, '(1,0) (2,1)'),
  ('a fraction at the radius', $$patternMatch('SELECT 1, B''1111111000''', array_fill(1, '{10}'), NULL, 'jaccard', 0.3)$$, '(1,0.3)'),
  ('equal fractions tie', $$patternMatch('VALUES (2, B''111111111''), (3, B''100000000''), (1, B''110111000'')', '{1,1,1,0,0,0,0,0,0}', 2, 'jaccard')$$,
   '(1,0.6666666666666666) (2,0.6666666666666666)'),
  ('ties go to the smaller id', $$patternMatch_as(NULL::text, 'VALUES (''c'', B''01''), (''a'', B''10''), (''b'', B''01'')', '{0,0}', 2, 'hamming')$$, '(a,1) (b,1)'),
  ('NULLs are left out', $$patternMatch('VALUES (1, B''1'', ''{NULL}''::bool[]), (2, NULL, ''{t}''), (3, B''0'', ''{t}'')', '{1,1}', 3, 'hamming')$$, '(3,1)'),
  ('a NULL pattern', $$patternMatch('votes_of_none', bit_pattern(NULL), 3, 'hamming')$$, ''),
  ('no rows', $$knn_join('votes_of_none', 'SELECT 1, B''1''', 3, 'hamming')$$, ''),
  ('exclude_self', $$knn_join('SELECT id, v FROM votes', 'SELECT id, v FROM votes', 1, 'hamming', exclude_self => true)$$, '(1,2,1,1) (2,1,1,1) (3,2,1,3)'),
  ('knn_classify', $$knn_classify('votes', 'VALUES (1, B''0111'')', 1, 'jaccard')$$, '(1,40,1,"{""40"": 1}")'),
  ('knn_regress, with NULL queries around', $$knn_regress('votes', 'VALUES (1, NULL), (2, B''0111''), (3, NULL)', 2, 'hamming', 'distance')$$, '(1,) (2,30) (3,)'),
  ('only NULL queries', $$knn_regress('votes', 'SELECT 1, NULL::varbit', 2, 'hamming')$$, '(1,)'),
  ('many NULL queries first', $$(SELECT count(*), sum(prediction) FROM knn_regress('votes',
     'SELECT g, CASE WHEN g > 40000 THEN B''0011'' END FROM generate_series(1, 40002) g', 1, 'hamming'))$$, '(40002,80)'),
  ('booleans as bits, and then as nominal values', $$(SELECT distance FROM unnest('{hamming,mixed_euclidean,jaccard}'::text[]) m,
     knn_join('SELECT 1, true, true, true, true', 'SELECT 1, false, false, false, false', 1, m))$$, '(4) (2) (1)')
) t(title, call, expected);

SELECT throws_ok('SELECT * FROM ' || call, code, message, title) FROM (VALUES
  ('a pattern of other numbers', $$patternMatch('wide', '{0,0.5}', 1, 'hamming')$$, '22023', 'pattern holds 0.5'),
  ('an empty pattern', $$patternMatch('wide', bit_pattern(B''), 1, 'hamming')$$, '22023', 'pattern is empty'),
  ('scale', $$knn_join('wide', 'wide', 1, 'hamming', scale => 'zscore')$$, '22023', NULL),
  ('smoothing', $$knn_join('wide', 'wide', 1, 'jaccard', smoothing => 1)$$, '22023', NULL),
  ('a row shorter than the pattern', $$patternMatch('SELECT 7, B''1''', '{1,0}', 1, 'hamming')$$, '22000',
   'the row of table_expr with id 7 has 1 bit, but the pattern has 2'),
  ('rows that differ within a word', $$knn_join('VALUES (1, B''10''), (2, B''100'')', 'wide', 1, 'hamming')$$, '22000',
   'the row of table_expr with id 2 has 3 bits, but the row with id 1 has 2'),
  ('queries of another length', $$knn_regress('votes', 'VALUES (1, NULL), (2, B''10'')', 1, 'hamming')$$, '22000', NULL),
  ('a row of no bits', $$knn_join('SELECT 1, B''''', 'wide', 1, 'hamming')$$, '22000', NULL),
  ('too many bits in a row', $$knn_join('SELECT id, v, true FROM wide', 'wide', 1, 'hamming')$$, '54000',
   'the row of table_expr with id 1 has 65537 bits, but at most 65536 are allowed'),
  ('too many bits for a pattern', $$bit_pattern(repeat('1', 65537)::varbit)$$, '54000', NULL),
  ('a number beside bits', $$knn_join('SELECT 1, B''1'', 0.5', 'wide', 1, 'hamming')$$, '42804', NULL),
  ('an array of bit strings', $$knn_join('SELECT 1, ARRAY[B''1'']', 'wide', 1, 'hamming')$$, '42804', NULL)
) t(title, call, code, message);

-- Each hint names what then works.
SELECT ok(strpos(hint_of(format($$knn_join(%1$L, %1$L, 1, 'hamming')$$, 'SELECT 1, ' || refused)), remedy) > 0 AND
          rows_of(format($$knn_join(%1$L, %1$L, 1, 'hamming')$$,
                         'SELECT 1, ' || CASE WHEN remedy ^@ '::' THEN refused || remedy ELSE replace(remedy, '...', refused) END))
          = '(1,1,1,0)', 'the hint for ' || refused)
FROM (VALUES ('5::int8', '::bit(64)'), ('5', '::bigint::bit(64)'), ('5::int2', '::int::bit(32)'),
             ('ARRAY[0, 1]::int2[]', '::int[]::boolean[]'), ($$'01'::text$$, '::varbit'), ($$'c0'::text$$, $$decode(lpad(..., 16, '0'), 'hex')$$),
             ('ARRAY[0.5, -1]', 'ARRAY(SELECT x > 0 FROM unnest(...::real[]) x)'), ($$md5('')::uuid$$, 'uuid_send(...)')) t(refused, remedy);
SELECT matches(hint_of($$knn_join('wide', 'wide')$$), 'hamming', 'bits under a metric of numbers');

SELECT * FROM finish();
ROLLBACK;
