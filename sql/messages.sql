-- The words of the errors and notices that all functions share.
SELECT * FROM mine_itemsets(NULL, 1);
SELECT * FROM mine_itemsets('SELECT 1, 1; SELECT 2, 2', 1);
SELECT * FROM mine_itemsets('SELECT * FROM pg_class FOR UPDATE', 1);
SELECT * FROM mine_itemsets('SELECT 1, $2', 1, params => '{a}');
SELECT * FROM mine_itemsets('SELECT 1, no_such_column', 1);
SELECT * FROM mine_itemsets('SELECT 1, point(1, 2) AS spot', 1);
SELECT * FROM mine_itemsets('VALUES (1, 1)');
SELECT * FROM mine_itemsets('VALUES (1, 1)', 5);
SELECT * FROM mine_itemsets('VALUES (1, 1)', 1, min_size => 3, max_size => 2);
SELECT * FROM mine_itemsets('VALUES (1, 1)', 1, containing => '{one}');
SELECT * FROM count_itemsets('VALUES (1, 1), (NULL, 1), (NULL, 2)', 'VALUES (ARRAY[1]), (NULL)');
