CREATE FUNCTION pg_temp.letters(word text) RETURNS text
  RETURN format($$SELECT n, c FROM regexp_split_to_table(%L, '') WITH ORDINALITY t(c, n)$$, word);

-- The three counts
SELECT * FROM mine_episodes(pg_temp.letters('ABABA'), min_count => 2);
SELECT * FROM mine_episodes(pg_temp.letters('ABABA'), min_count => 2, frequency => 'Minimal');
SELECT * FROM mine_episodes($$VALUES ('x', 1, 'A'), ('x', 2, 'B'), ('y', 2, 'A'), ('y', 3, 'B'),
                                     ('y', 4, 'A'), ('z', 5, 'B')$$, 0.5, frequency => 'sequences');

-- Choosing among the frequent episodes
SELECT episode, count FROM mine_episodes(pg_temp.letters('ABCABCAC'), top_k => 4, min_size => 2);
SELECT episode, count FROM mine_episodes(pg_temp.letters('ABCABCAC'), top_k => 3, ends_with => 'B');
SELECT episode, count FROM mine_episodes(pg_temp.letters('ABCABCAC'), min_count => 2, repeats => false,
                                         starts_with => 'A', ends_with => 'C');
SELECT episode, count FROM mine_episodes(pg_temp.letters('BAABBA'), min_count => 2, max_span => 2,
                                         ordered => false);
SELECT episode FROM mine_episodes(pg_temp.letters('AB'), min_count => 1, starts_with => 'Q');

-- Events sort as their type does
SELECT episode FROM mine_episodes('VALUES (1, 10), (2, 9), (3, 100)', min_count => 1, max_size => 1);

-- Rules
SELECT * FROM mine_episode_rules(pg_temp.letters('AABCABCA'), min_count => 2, min_confidence => 0.6,
                                 max_gap => 2, repeats => false);

-- Given episodes: in their order, with zeros, repeats, the empty one and a NULL
SELECT * FROM count_episodes(pg_temp.letters('ABAB'),
  $$VALUES ('{B,A}'::text[]), ('{Q,A}'), ('{}'), (NULL), ('{A}'), ('{B,A}')$$);
SELECT * FROM count_episodes(pg_temp.letters('ABAB'), $$VALUES ('{B,A}'::text[]), ('{Q,A}')$$,
  ordered => false);
SELECT * FROM count_episodes('SELECT 1, 1 WHERE false', $$VALUES ('{1}'::int[]), ('{}')$$);

-- Occurrences, by sequence and time
SELECT * FROM episode_occurrences($$VALUES (10, 1, 'A'), (10, 2, 'A'), (10, 3, 'B'), (9, 7, 'A'),
                                           (9, 8, 'B'), (9, 9, 'A'), (9, 9.25, 'B')$$, '{A,B}');
SELECT * FROM episode_occurrences(pg_temp.letters('AAAA'), '{A,A}', frequency => 'minimal');
SELECT * FROM episode_occurrences(pg_temp.letters('ABBCA'), '{C,B,A,B}', ordered => false);

SET DateStyle = 'German';
SET TimeZone = 'Asia/Kolkata';
SELECT times FROM episode_occurrences($$VALUES (date '2024-02-28', 'A'), ('2024-03-01', 'B')$$,
                                      '{A,B}', max_span => '2 days');
SELECT times FROM episode_occurrences($$VALUES (timestamp '2024-02-28 10:00:00.5', 'A')$$, '{A}');
SELECT times FROM episode_occurrences($$VALUES (timestamptz '2024-02-28 20:00+00', 'A')$$, '{A}');
RESET DateStyle;
RESET TimeZone;

-- Rows with a NULL are left out; an array holds simultaneous events
SELECT episode, support FROM mine_episodes($$VALUES (NULL, 1, 'A', 1), (1, NULL, 'A', 1), (1, 1, NULL, 1),
  (1, 1, 'A', NULL), (1, 1, 'B', 1)$$, min_count => 1);
SELECT episode FROM mine_episodes($$VALUES (1, '{A,B}'::text[]), (2, '{}'), (3, '{C}')$$,
  min_count => 1, min_size => 2);

-- What the errors say
SELECT * FROM mine_episodes('SELECT now(), 1', 0.1, max_span => 60);
SELECT * FROM mine_episodes('SELECT 1, 1', 0.1, max_gap => '5 min');
SELECT * FROM mine_episodes('SELECT now(), 1', 0.1, max_span => '1 month');
SELECT * FROM mine_episodes('SELECT 1, 1', 0.1, min_gap => 5, max_gap => 4);
SELECT * FROM mine_episodes('SELECT 1, 1', 0.1, contiguous => true, ordered => false);
SELECT * FROM mine_episodes($$SELECT date 'infinity', 1$$, 0.1);
SET pg_patterns.max_results = 1000;
SELECT * FROM mine_episodes(pg_temp.letters(repeat('ABCD', 20)), min_count => 1);
