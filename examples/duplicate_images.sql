-- Finds images that were uploaded again with other brightness and some noise, by a perceptual hash.
CREATE EXTENSION IF NOT EXISTS pg_patterns;
SELECT setseed(0.3) \gset

-- Thumbnails of 8 rows by 9 grey values. Those from 10,001 on are copies of every 400th.
CREATE TABLE images AS
SELECT id, ARRAY(SELECT 255 * random() FROM generate_series(1, 72) WHERE id > 0) AS pixels
FROM generate_series(1, 2000) id;
INSERT INTO images
SELECT 10000 + id / 400, ARRAY(SELECT 30 + 0.8 * pixel + 20 * random() FROM unnest(pixels) pixel)
FROM images WHERE id % 400 = 0;

-- The difference hash: whether each pixel is darker than the one to its right.
CREATE FUNCTION dhash(pixels float8[]) RETURNS bit(64) IMMUTABLE
RETURN (SELECT string_agg((pixels[i] < pixels[i + 1])::int::text, '' ORDER BY i)
        FROM generate_series(1, 72) i WHERE i % 9 <> 0)::bit(64);
CREATE TABLE image_hashes AS SELECT id, dhash(pixels) AS hash FROM images;

-- All pairs that differ in at most 6 of the 64 bits.
SELECT query_id AS original, id AS copy, distance AS differing_bits
FROM knn_join('image_hashes', 'image_hashes', metric => 'hamming', max_distance => 6)
WHERE query_id < id;

-- An index checks each new upload, while the table is being written.
CREATE INDEX ON image_hashes USING patterns (hash);
SELECT id AS seen_before, distance AS differing_bits
FROM patternMatch('image_hashes', bit_pattern((SELECT dhash(pixels) FROM images WHERE id = 77)),
                  metric => 'hamming', max_distance => 6);
