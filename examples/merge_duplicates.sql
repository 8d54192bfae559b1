-- Merges the records of one customer into an entity, although their names are spelt differently.
CREATE EXTENSION IF NOT EXISTS pg_patterns;

CREATE TABLE customers (id int PRIMARY KEY, postcode text, name text);
INSERT INTO customers VALUES
  (1, '1010', 'Katharina Meier'), (2, '1010', 'Katarina Meier'), (3, '1010', 'Meyer, Katarina'),
  (4, '1010', 'Johann Gruber'), (5, '1010', 'GRUBER Johan'), (6, '1010', 'Lena Hofer'),
  (7, '8020', 'Johann Gruber'), (8, '8020', 'Paul Steiner'), (9, '8020', 'Paul Steinerr');

-- A bit for each pair of neighbouring letters, so that a slip or another order changes few bits.
CREATE FUNCTION letter_pairs(name text) RETURNS bit(512) IMMUTABLE
RETURN (SELECT bit_or(B'1'::bit(512) >> (hashtext(substr(word, i, 2)) & 511))
        FROM regexp_split_to_table(lower(name), '\W+') word, generate_series(1, length(word) - 1) i);

-- Only the records of one block, here a postcode, can be the same customer. With min_points => 1 a
-- cluster is a chain of similar records, so 1 and 3 meet through 2.
CREATE TABLE entities AS
SELECT id, min(id) OVER (PARTITION BY postcode, cluster) AS entity
FROM (SELECT postcode, table_of(id, letter_pairs(name)) AS records FROM customers GROUP BY postcode) block,
     dbscan_clusters(records, max_distance => 0.35, min_points => 1, metric => 'jaccard');

SELECT entity, postcode, string_agg(name, ' = ' ORDER BY id) AS names
FROM entities JOIN customers USING (id)
GROUP BY entity, postcode ORDER BY entity;
