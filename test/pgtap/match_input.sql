-- Types of ids and features, NULLs, and what is refused.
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
CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
CREATE DOMAIN vec AS real[];
CREATE DOMAIN small AS int CHECK (VALUE < 5);

SELECT is(rows_of(format($$patternMatch(%L, '{0,0}')$$, 'SELECT 1, ' || features)), '(1,5)', features)
FROM unnest(ARRAY['3::int2, 4::int8', '3::numeric, 4::real', '3::small, 4::float8', 'ARRAY[3, 4]::int2[]',
  'ARRAY[3, 4]', 'ARRAY[3, 4]::int8[]', 'ARRAY[3, 4]::numeric[]', 'ARRAY[3, 4]::vec', 'ARRAY[3, 4]::small[]',
  'ARRAY[[3], [4]]::real[]', $$'[5:6]={3,4}'::float8[]$$, $$'{}'::int[], ARRAY[3]::real[], 4$$,
  $$('{3,4,NULL}'::real[])[1:2]$$]) features;

CREATE TABLE wide AS SELECT g AS id, array_fill(g::real, '{65536}') AS v FROM generate_series(1, 3) g;
SELECT is(rows_of($$patternMatch('wide', array_fill(2, '{65536}'), 2)$$), '(2,0) (1,256)',
          'the most features, compressed');

SELECT is(rows_of(call), expected, title) FROM (VALUES
  ('uuid ids', $$patternMatch_as(NULL::uuid, 'SELECT lpad(g::text, 32, ''0'')::uuid, 0 FROM generate_series(9, 2, -1) g', '{0}', 1)$$,
   '(00000000-0000-0000-0000-000000000002,0)'),
  ('enum ids tie in their own order', $$patternMatch_as(NULL::mood, 'VALUES (''glad''::mood, 1), (''sad'', 1), (''fine'', 1)', '{0}', 2)$$,
   '(sad,1) (fine,1)'),
  ('numeric ids', $$knn_join_as(NULL::numeric, 'VALUES (10.5, 0), (9.50, 0), (2.0, 1)', 'VALUES (9.5, 0), (1, 1)', 1, exclude_self => true)$$,
   '(1,2.0,1,0) (9.5,10.5,1,0)'),
  ('string types interchange', $$knn_join_as(NULL::name, 'VALUES (''a''::varchar, 0), (''b'', 2)', 'VALUES (''a''::char(3), 0)', 1, exclude_self => true)$$,
   '(a,b,1,2)'),
  ('integer types interchange', $$knn_regress_as(NULL::int2, 'VALUES (1::int8, 7, 0)', 'VALUES (-3, 0)')$$, '(-3,7)'),
  ('date ids', $$knn_classify_as(NULL::date, 'SELECT current_date, true, 0', 'SELECT ''infinity''::date, 0')$$,
   '(infinity,true,1,"{""true"": 1}")'),
  ('ids may repeat', $$patternMatch('VALUES (1, 2), (1, 1), (1, 1)', '{0}', 2)$$, '(1,1) (1,1)'),
  ('the extremes of bigint', $$patternMatch('VALUES (9223372036854775807, 0), (-9223372036854775808, 0)', '{0}', 9223372036854775807)$$,
   '(-9223372036854775808,0) (9223372036854775807,0)'),
  ('NULL options are the defaults', $$knn_join('VALUES (1, 3, 4)', 'VALUES (2, 0, 0)', NULL, NULL, NULL, NULL, NULL, NULL, NULL)$$, '(2,1,1,5)'),
  ('a pattern is rounded to real', $$patternMatch('SELECT 1, 0.1::real', '{0.1}')$$, '(1,0)'),
  ('but not beyond its range', $$patternMatch('SELECT 1, 0::real', '{1e200}')$$, '(1,1e+200)'),
  ('a negative radius', $$patternMatch('VALUES (1, 1), (2, 3)', '{1}', NULL, 'inner_product', -2)$$, '(2,-3)'),
  ('minus zero is not negative', $$patternMatch('SELECT 1, ''{-0,1}''::real[]', '{0,1}', 1, 'kl')$$, '(1,0)'),
  ('no searched rows', $$knn_classify('SELECT 1, ''a'', 0 WHERE false', 'VALUES (2, 0), (1, 0)')$$, '(1,,,) (2,,,)'),
  ('no queries', $$knn_join('VALUES (1, 0)', 'SELECT 1, 0, 0 WHERE false')$$, ''),
  ('a query without shares', $$knn_regress('VALUES (1, 7, 1, 1)', 'VALUES (1, 0, 0), (2, 1, 0)', 1, 'kl')$$, '(1,) (2,7)'),
  ('NULL labels and ids', $$knn_regress('VALUES (1, NULL, 0), (NULL, 1, 0), (3, 7, 9)', 'VALUES (NULL, 0), (2, 0)')$$, '(2,7)'),
  ('equal labels vote together', $$knn_classify('VALUES (1, 1.00, 0), (2, 1.0, 0), (3, 2, 0)', 'VALUES (1, 0)', 2)$$,
   '(1,1.0,1,"{""1.0"": 1}")'),
  ('nominal types', $$knn_join('SELECT 1, true, ''sad''::mood, gen_random_uuid(), ''a''::varchar, ''b''::name, 0',
                              'SELECT 2, false, ''glad''::mood, gen_random_uuid(), ''z'', ''b'', 0', 1, 'mixed_euclidean')$$, '(2,1,1,2)'),
  ('a NULL nominal is a value of its own', $$knn_join('VALUES (1, ''a''), (2, NULL)', 'SELECT 9, NULL::text', 2, 'gower')$$, '(9,2,1,0) (9,1,2,1)'),
  ('nothing in common is no match', $$knn_join('VALUES (1, 1, NULL), (2, NULL, 5)', 'SELECT 9, NULL::int, 1', 2, 'mixed_euclidean', missing => 'skip')$$,
   '(9,2,1,4)'),
  ('a feature that is always NULL is ignored', $$knn_join('VALUES (1, NULL::int, NULL::text, 0), (2, NULL, NULL, 4)', 'SELECT 9, 5, ''a'', 1', 1, 'gower')$$,
   '(9,1,1,0.25)'),
  ('NULL arrays before the first whole one', $$knn_join('VALUES (1, 1, NULL, 1), (2, 0, ''{2,4}''::int[], 0), (3, 0, ''{4,NULL}'', 0)', 'SELECT 9, 1, 3, 4, 1', 1, 'mixed_euclidean')$$,
   '(9,1,1,0)'),
  ('only NULL arrays among the queries', $$knn_regress('VALUES (1, 7, ''{1,2}''::int[], 0), (2, 8, ''{1,2}'', 5)', 'SELECT 9, NULL::int[], 4', 1)$$, '(9,8)'),
  ('the same under a plain metric', $$knn_regress('VALUES (1, 7, ''{1,2}''::int[])', 'SELECT 9, NULL::int[]', 1, 'l2')$$, '(9,)'),
  ('other arrays are all NULL on each side', $$knn_join('SELECT 1, NULL::int[], ''{1,2}''::int[], 0', 'SELECT 9, ''{7,7}''::int[], NULL::int[], 3', 1, 'mixed_euclidean')$$,
   '(9,1,1,3)'),
  ('a constant feature is only shifted', $$knn_join('VALUES (1, 5), (2, 5)', 'VALUES (9, 8)', 1, scale => 'range')$$, '(9,1,1,3)'),
  ('the widest range', $$knn_join('VALUES (1, -1.5e308::float8), (2, 1.5e308)', 'VALUES (9, 0)', 1, 'gower')$$, '(9,1,1,0.5)')
) t(title, call, expected);

SELECT throws_ok('SELECT * FROM ' || call, code::char(5), NULL, call) FROM (VALUES
  ('22004', $$patternMatch(NULL, '{1}')$$),
  ('22004', $$knn_join('VALUES (1, 1)', NULL)$$),
  ('22023', $$patternMatch('VALUES (1, 1)', '{}')$$),
  ('22023', $$patternMatch('VALUES (1, 1)', '{NULL}')$$),
  ('22023', $$patternMatch('VALUES (1, 1)', '{NaN}')$$),
  ('22023', $$patternMatch('VALUES (1, 1)', '{Infinity}')$$),
  ('22023', $$patternMatch('VALUES (1, 1)', '{-1}', 1, 'kl_skip_zeros')$$),
  ('22023', $$patternMatch('VALUES (1, 1)', '{0}', 1, 'jensen_shannon')$$),
  ('22023', $$patternMatch('VALUES (1, 1)', '{1}', -1)$$),
  ('22023', $$patternMatch('VALUES (1, 1)', '{1}', max_distance => 'NaN')$$),
  ('22023', $$patternMatch('VALUES (1, 1)', '{1}', 1, 'kl', smoothing => -1)$$),
  ('22023', $$patternMatch('VALUES (1, 1)', '{1}', 1, 'kl', smoothing => 'Infinity')$$),
  ('22023', $$patternMatch('VALUES (1, 1)', '{1}', 1, 'mixed_euclidean')$$),
  ('22023', $$knn_join('VALUES (1, 1)', 'VALUES (1, 1)', 1, 'kl', scale => 'range')$$),
  ('22023', $$knn_join('VALUES (1, 1)', 'VALUES (1, 1)', scale => 'log')$$),
  ('22023', $$knn_join('VALUES (1, 1)', 'VALUES (1, 1)', missing => 'drop')$$),
  ('22023', $$knn_classify('VALUES (1, 1, 1)', 'VALUES (1, 1)', 0)$$),
  ('22023', $$knn_classify('VALUES (1, 1, 1)', 'VALUES (1, 1)', 1, 'kl_skip_zeros', 'distance')$$),
  ('42804', $$patternMatch('SELECT', '{1}')$$),
  ('42804', $$patternMatch('VALUES (1.5, 1)', '{1}')$$),
  ('42804', $$patternMatch('SELECT 1, ARRAY[''a'']', '{1}')$$),
  ('42804', $$patternMatch_as(NULL::uuid, 'VALUES (1, 1)', '{1}')$$),
  ('42804', $$patternMatch_as(NULL::point, 'VALUES (point(0, 0), 1)', '{1}')$$),
  ('42804', $$knn_join_as(NULL::text, 'VALUES (''a'', 1)', 'VALUES (1, 1)')$$),
  ('42804', $$knn_join('SELECT 1, interval ''1 day''', 'VALUES (1, 1)', 1, 'gower')$$),
  ('42804', $$knn_classify('VALUES (1, 1)', 'VALUES (1, 1)')$$),
  ('42804', $$knn_classify('SELECT 1, point(0, 0), 1', 'VALUES (1, 1)')$$),
  ('42804', $$knn_regress('SELECT 1, ARRAY[1], 1', 'VALUES (1, 1)')$$),
  ('22000', $$patternMatch('SELECT 1, ''{}''::int[]', '{1}')$$),
  ('22000', $$patternMatch('SELECT 1, 1e400', '{1}')$$),
  ('22000', $$patternMatch('SELECT 1, ARRAY[''NaN''::numeric]', '{1}')$$),
  ('22000', $$patternMatch_as(NULL::int2, 'VALUES (40000, 1)', '{1}')$$),
  ('22000', $$knn_join('SELECT 1, ''{}''::int[]', 'SELECT 1, ''{}''::int[]')$$),
  ('22000', $$knn_join('VALUES (1, 1)', 'VALUES (1, -1)', 1, 'kl')$$),
  ('22000', $$knn_join('SELECT 1, ''{NULL,NaN}''::real[]', 'VALUES (1, 1, 1)', 1, 'gower')$$),
  ('22000', $$knn_regress('SELECT 1, ''NaN''::real, 1', 'VALUES (1, 1)')$$),
  ('23514', $$patternMatch_as(NULL::small, 'VALUES (5, 1)', '{1}')$$),
  ('54000', $$patternMatch('VALUES (1, 1)', array_fill(0, '{65537}'))$$),
  ('54000', $$knn_join('SELECT id, v, 1 FROM wide', 'VALUES (1, 1)')$$)
) t(code, call);

CREATE FUNCTION check_pgvector() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
  IF NOT EXISTS (SELECT FROM pg_available_extensions WHERE name = 'vector') THEN
    RETURN NEXT skip('pgvector is not installed');
    RETURN;
  END IF;
  CREATE EXTENSION vector;
  CREATE TABLE embeddings AS SELECT 1 AS id, '[3,-4]'::vector AS v, '[-0.1,65504,6e-8]'::halfvec AS h;
  RETURN NEXT is(rows_of($q$patternMatch('SELECT id, v FROM embeddings', '{0,0}')$q$), '(1,5)', 'vector');
  RETURN NEXT is(rows_of($q$knn_join('embeddings', 'SELECT id, v::real[], h::real[] FROM embeddings')$q$),
                 '(1,1,1,0)', 'halfvec beside vector');
  RETURN NEXT is(rows_of($q$knn_join('SELECT *, 1 FROM embeddings', 'SELECT *, 3 FROM embeddings')$q$),
                 '(1,1,1,2)', 'both in a table of doubles');
END $$;
SELECT check_pgvector();

SELECT * FROM finish();
ROLLBACK;
