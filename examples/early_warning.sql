-- Learns which alarms announce an outage, then checks those rules on the following month.
CREATE EXTENSION IF NOT EXISTS pg_patterns;
SELECT setseed(0.3) \gset

CREATE TABLE site_log AS
SELECT (20 * random())::int AS site, timestamp '2026-01-01' + random() * interval '59 days' AS at,
       ('{door_open,high_load,link_flap,low_battery,mains_lost}'::text[])[1 + floor(5 * random())] AS alarm
FROM generate_series(1, 40000)
UNION ALL
SELECT n % 20, timestamp '2026-01-01' + n * interval '140 min' + (step + random()) * interval '1 min', alarm
FROM generate_series(1, 600) n, unnest('{mains_lost,low_battery,outage}'::text[]) WITH ORDINALITY t(alarm, step);

CREATE VIEW january AS SELECT * FROM site_log WHERE at < '2026-02-01';
CREATE VIEW february AS SELECT * FROM site_log WHERE at >= '2026-02-01';

CREATE TABLE warnings AS
SELECT antecedent, consequent, confidence
FROM mine_episode_rules('january', min_count => 50, min_confidence => 0.05, max_span => '5 min',
                        ends_with => 'outage');

-- The same measure in both months. A lift near 1 would mean that outages come as often without the
-- alarms, and nine in ten warnings come at least lag_p10 seconds ahead.
SELECT antecedent, round(w.confidence::numeric, 2) AS in_january,
       round(f.confidence::numeric, 2) AS in_february, f.triggers AS warned, f.hits AS came_true,
       round(f.baseline::numeric, 4) AS by_chance, round(f.lift) AS lift, round(f.lag_p10) AS seconds_ahead
FROM count_episode_rules('february', 'SELECT antecedent, consequent FROM warnings', max_span => '5 min') f
JOIN warnings w USING (antecedent, consequent)
ORDER BY in_february DESC;
