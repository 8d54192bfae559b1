-- A Tanimoto search of a few molecules, and a guess at a new one's class from its neighbours.
CREATE EXTENSION IF NOT EXISTS pg_patterns;

-- It sets a bit for each run of up to four characters of a SMILES string. For real work, store the
-- fingerprints of a chemistry toolkit as bit or bytea.
CREATE FUNCTION fingerprint(smiles text) RETURNS bit(1024) IMMUTABLE
RETURN (SELECT bit_or(set_bit(0::bit(1024), ('x' || md5(substr(smiles, start, size)))::bit(10)::int, 1))
        FROM generate_series(1, length(smiles)) start, generate_series(1, 4) size);

CREATE TABLE molecules (
  name text PRIMARY KEY, class text, smiles text,
  bits bit(1024) GENERATED ALWAYS AS (fingerprint(smiles)) STORED);
INSERT INTO molecules VALUES
  ('aspirin', 'salicylate', 'CC(=O)Oc1ccccc1C(=O)O'),
  ('salicylic acid', 'salicylate', 'Oc1ccccc1C(=O)O'),
  ('methyl salicylate', 'salicylate', 'Oc1ccccc1C(=O)OC'),
  ('caffeine', 'xanthine', 'Cn1cnc2c1c(=O)n(C)c(=O)n2C'),
  ('theobromine', 'xanthine', 'Cn1cnc2c1c(=O)[nH]c(=O)n2C'),
  ('ibuprofen', 'profen', 'CC(C)Cc1ccc(cc1)C(C)C(=O)O'),
  ('naproxen', 'profen', 'COc1ccc2cc(ccc2c1)C(C)C(=O)O'),
  ('theophylline', NULL, '[nH]1cnc2c1c(=O)n(C)c(=O)n2C');

-- Those with a similarity to aspirin of at least 0.6.
SELECT id AS name, round(1 - distance::numeric, 2) AS similarity
FROM patternMatch_as(NULL::text, 'SELECT name, bits FROM molecules',
                     bit_pattern(fingerprint('CC(=O)Oc1ccccc1C(=O)O')),
                     metric => 'tanimoto', max_distance => 0.4);

SELECT id AS name, label AS class, round(confidence::numeric, 2) AS confidence
FROM knn_classify_as(NULL::text, 'SELECT name, class, bits FROM molecules WHERE class IS NOT NULL',
                     'SELECT name, bits FROM molecules WHERE class IS NULL',
                     k => 3, metric => 'tanimoto', weights => 'distance');
