"""The database's tables."""

# Entry n takes a database from version n to n + 1. Released entries never change.
MIGRATIONS = (
    """
    CREATE TABLE IF NOT EXISTS meta (name TEXT PRIMARY KEY, value BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS marks (digest BLOB PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS pins (
        conversation BLOB PRIMARY KEY, model TEXT NOT NULL, signals TEXT, used REAL NOT NULL);
    CREATE TABLE IF NOT EXISTS spend (
        day TEXT, model TEXT, usd REAL NOT NULL, PRIMARY KEY (day, model));
    CREATE TABLE IF NOT EXISTS events (
        number INTEGER PRIMARY KEY, ts REAL NOT NULL, kind TEXT NOT NULL, id TEXT NOT NULL,
        data TEXT NOT NULL);
    CREATE INDEX IF NOT EXISTS events_by_id ON events (id);
    CREATE TABLE IF NOT EXISTS prompts (id TEXT NOT NULL, digest BLOB NOT NULL, text TEXT NOT NULL);
    CREATE INDEX IF NOT EXISTS prompts_by_id ON prompts (id);
    CREATE INDEX IF NOT EXISTS prompts_by_digest ON prompts (digest);
    """,
    """
    -- `marks` keeps what schema 1 marked. A new mark belongs to a conversation.
    CREATE TABLE bonds (
        digest BLOB, conversation TEXT, kind TEXT NOT NULL, why TEXT NOT NULL, made REAL NOT NULL,
        PRIMARY KEY (digest, conversation)) WITHOUT ROWID;
    CREATE INDEX bonds_by_conversation ON bonds (conversation);
    CREATE TABLE stored (digest BLOB PRIMARY KEY, model TEXT NOT NULL, used REAL NOT NULL);
    CREATE TABLE decisions (
        hour INTEGER, answerer TEXT, bucket INTEGER, requests INTEGER NOT NULL,
        PRIMARY KEY (hour, answerer, bucket)) WITHOUT ROWID;

    -- What /stats sums, taken out of each event's JSON once, since parsing it all takes seconds.
    CREATE VIEW facts_of_events AS SELECT
        number, kind,
        CASE
            WHEN kind = 'refused' THEN 'refused'
            WHEN kind = 'feedback' THEN json_extract(data, '$.rating')
            WHEN kind = 'shadow' THEN CASE json_extract(data, '$.agree.primary')
                WHEN 1 THEN 'agreed' WHEN 0 THEN 'differed' END
            WHEN json_extract(data, '$.status') BETWEEN 200 AND 299 THEN 'served'
            ELSE 'failed' END AS outcome,
        json_extract(data, '$.escalated_from') IS NULL AS first,
        json_extract(data, '$.model') AS model,
        json_extract(data, '$.local') AS local,
        json_extract(data, '$.decision.signals.primary') AS topic,
        json_extract(data, '$.decision.private_reason') AS private_reason,
        coalesce(
            json_extract(data, '$.priced'),
            json_extract(data, '$.local') OR json_extract(data, '$.cost_usd') > 0) AS priced,
        json_extract(data, '$.cost_usd') AS cost,
        json_extract(data, '$.decision.decision_cost_usd') AS deciding_cost,
        json_extract(data, '$.dearest_cost_usd') AS dearest_cost,
        json_extract(data, '$.latency_ms') AS latency_ms,
        json_extract(data, '$.decision.decision_ms') AS decision_ms
        FROM events WHERE kind IN ('chat', 'refused', 'feedback', 'shadow');
    CREATE TABLE facts (
        number INTEGER PRIMARY KEY, kind, outcome, first, model, local, topic, private_reason,
        priced, cost, deciding_cost, dearest_cost, latency_ms, decision_ms);
    INSERT INTO facts SELECT * FROM facts_of_events;
    CREATE INDEX facts_by_group ON facts (
        outcome, first, model, local, topic, private_reason, priced,
        cost, deciding_cost, dearest_cost);
    CREATE INDEX facts_by_latency ON facts (latency_ms) WHERE outcome = 'served';
    CREATE INDEX facts_by_decision ON facts (decision_ms) WHERE outcome = 'served';
    CREATE TRIGGER facts_follow_insert AFTER INSERT ON events BEGIN
        INSERT OR REPLACE INTO facts SELECT * FROM facts_of_events WHERE number = new.number; END;
    CREATE TRIGGER facts_follow_delete AFTER DELETE ON events BEGIN
        DELETE FROM facts WHERE number = old.number; END;
    """,
)
