-- 200,000 cyberlinks among 50,000 particles. Low-numbered particles have the highest in-degrees.
SELECT setseed(0.5) AS seeded \gset

CREATE TABLE cyberlinks AS
SELECT 'particle-' || floor(random() * 50000) AS particle_from,
       'particle-' || floor(random() ^ 4 * 50000) AS particle_to,
       'neuron-' || floor(random() ^ 2 * 500) AS neuron
FROM generate_series(1, 200000);

CREATE TABLE stakes AS
SELECT 'neuron-' || n AS neuron, round(10 ^ (random() * 9))::bigint AS stake
FROM generate_series(0, 499) n;

-- With graphrank.device = auto, a graph of this size would run on the CPU.
SELECT set_config('graphrank.device', max(device), false) AS device FROM graphrank.devices() WHERE usable \gset

\set ECHO queries
SELECT * FROM graphrank.cyber_rank('cyberlinks', 'stakes', top => 10);
SELECT device, nodes, links, iterations, read_ms, build_ms, compute_ms FROM graphrank.last_run();
SELECT * FROM graphrank.devices();
