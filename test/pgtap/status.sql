BEGIN;
SELECT no_plan();
SELECT is_empty('SELECT * FROM pg_patterns_last_run()', 'no report before the first call');
SELECT lives_ok('SELECT pg_patterns_release()', 'there may be nothing to release');
SELECT throws_ok($$SET pg_patterns.slice_size = '8kB'$$, '22023', NULL, 'a slice is at least 64kB');
SELECT * FROM finish();
ROLLBACK;
