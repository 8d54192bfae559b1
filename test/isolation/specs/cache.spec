# A cached call must see what plain SQL sees, whatever another transaction does in between.
# Each "look" shows whether the two agree, how many rows there are, and whether the cache served.

setup
{
  CREATE TABLE points (id int, x real) WITH (autovacuum_enabled = off);
  INSERT INTO points SELECT g, g FROM generate_series(1, 500) g;
  CREATE FUNCTION look(OUT agrees bool, OUT seen bigint, OUT cached bool) STABLE LANGUAGE sql AS $$
    SELECT array_agg((id, distance) ORDER BY id) IS NOT DISTINCT FROM
             (SELECT array_agg((id::bigint, x::float8) ORDER BY id) FROM points),
           count(*), (SELECT cached FROM pg_patterns_last_run())
    FROM patternMatch('points', ARRAY[0]) $$;
}

teardown { DROP FUNCTION look; DROP TABLE points; }

session reader
step look       { SELECT * FROM look(); }
step repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step end        { COMMIT; }

session writer
step begin      { BEGIN; }
step insert     { INSERT INTO points VALUES (501, 7); }
step update     { UPDATE points SET x = x + 1 WHERE id = 3; }
step delete     { DELETE FROM points WHERE id = 4; }
step save       { SAVEPOINT s; }
step undo       { ROLLBACK TO s; }
step commit     { COMMIT; }
step rollback   { ROLLBACK; }
step vacuum     { VACUUM points; }
step rewrite    { VACUUM FULL points; }
step truncate   { TRUNCATE points; }
step alter      { ALTER TABLE points ALTER x TYPE real USING x * 2; }

permutation look look begin delete look commit look
permutation vacuum look begin insert look rollback look
permutation look begin update save delete undo commit look
permutation vacuum look update vacuum look look
permutation vacuum repeatable look delete vacuum look end look
permutation look rewrite look look
permutation look begin truncate insert look commit
permutation look begin alter look commit
