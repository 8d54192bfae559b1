CREATE TEMP TABLE lines (basket int, item text COLLATE "C");
INSERT INTO lines VALUES
  (1, 'bread'), (2, 'milk'), (1, 'milk'), (3, 'bread'), (2, 'bread'), (2, 'butter'), (3, 'butter'),
  (4, 'bread'), (4, 'milk'), (4, 'butter'), (4, 'milk'), (5, 'tea'), (6, NULL), (NULL, 'tea');

-- Six baskets, one of them empty
SELECT * FROM mine_itemsets('lines', 0.3);
DELETE FROM lines WHERE basket IS NULL;
SELECT itemset, count FROM mine_itemsets('lines', min_count => 1, kind => 'Closed');
SELECT itemset, count FROM mine_itemsets('lines', min_count => 1, kind => 'maximal');
SELECT itemset, count FROM mine_itemsets('lines', top_k => 2, min_size => 2);
SELECT itemset, count FROM mine_itemsets('lines', 0.3, max_size => 2, containing => '{milk,milk}');
SELECT itemset, count FROM mine_itemsets('lines', 0.3, containing => '{milk,jam}');

-- Rules
SELECT antecedent, consequent, count, confidence, round(lift::numeric, 3) AS lift,
       round(leverage::numeric, 3) AS leverage, round(conviction::numeric, 3) AS conviction,
       antecedent_count, consequent_count
FROM mine_rules('lines', 0.3, 0.7);
SELECT antecedent, consequent FROM mine_rules('lines', 0.3, 0.5, consequent_in => '{milk,jam}');

-- Given sets come back sorted, in the order given
SELECT * FROM count_itemsets('lines', $$VALUES ('{milk,bread,milk}'::text[]), ('{jam}'), ('{}'), (NULL)$$);
SELECT * FROM count_itemsets('SELECT * FROM lines WHERE false', $$VALUES ('{milk}'::text[])$$);

-- Mistakes say what to change
SELECT * FROM mine_itemsets('lines', 30);
SELECT * FROM mine_itemsets('lines', top_k => 3, kind => 'maximal');
SELECT * FROM mine_itemsets('SELECT item FROM lines', 0.5);
SELECT * FROM mine_itemsets('SELECT 1, g FROM generate_series(1, 40) g', 1);
SELECT * FROM mine_rules('lines', 0.5, min_lift => -1);
