-- Settings, status functions and the catalog entries.
BEGIN;
SELECT no_plan();

SELECT is_empty('SELECT * FROM pg_patterns_last_run()', 'no report before the first call');
SELECT lives_ok('SELECT pg_patterns_release()', 'there may be nothing to release');

SELECT count(*) FROM patternMatch('VALUES (1, 0), (2, NULL), (3, 5)', '{0}');
SELECT results_eq(
  $$SELECT function, device, cached, rows_read, rows_skipped, slices > 0, peak_bytes > 0,
           total_ms >= read_ms AND total_ms >= compute_ms FROM pg_patterns_last_run()$$,
  $$VALUES ('patternmatch', current_setting('pg_patterns.device'), false, 3::bigint, 1::bigint,
            true, true, true)$$,
  'the report describes the call');
SELECT throws_ok($$SELECT * FROM mine_itemsets('no_such_table', 1)$$, '42P01');
SELECT is((SELECT function FROM pg_patterns_last_run()), 'patternmatch', 'a failed call leaves no report');
SELECT count(*) FROM count_itemsets('VALUES (1, 7), (2, 7)', 'SELECT ARRAY[7]');
SELECT is((SELECT rows_read FROM pg_patterns_last_run()), 3::bigint, 'rows_read covers both inputs');

SELECT throws_ok($$SET pg_patterns.slice_size = '8kB'$$, '22023', NULL, 'a slice is at least 64kB');
SELECT throws_ok($$SET pg_patterns.device = 'tpu'$$, '22023');
SELECT throws_ok($$SET pg_patterns.devise = 'cpu'$$, '42602', NULL, 'a misspelt setting is refused');

SET pg_patterns.cuda_device = 99;
SET pg_patterns.device = 'gpu';
SELECT throws_ok($$SELECT * FROM mine_itemsets('VALUES (1, 1)', 1)$$, '55000', 'no usable GPU');
SET pg_patterns.device = 'auto';
SELECT lives_ok($$SELECT * FROM mine_itemsets('VALUES (1, 1)', 1)$$, 'auto needs no GPU');
RESET pg_patterns.cuda_device;
RESET pg_patterns.device;

SELECT is_empty(
  $$SELECT objid::regprocedure FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
    WHERE extname = 'pg_patterns' AND classid = 'pg_proc'::regclass
      AND obj_description(objid, 'pg_proc') IS NULL$$,
  'every function has a comment');

SELECT * FROM finish();
ROLLBACK;
