-- Times are seconds since the epoch. JSON is text. A name in braces is a table of this use case, or a word of the dialect.

-- One row: the schema's version, what makes this database's public ids its own, and the last id given out.
CREATE TABLE {meta} (version INTEGER NOT NULL, salt TEXT NOT NULL, number BIGINT NOT NULL);

CREATE TABLE {definition} (hash TEXT PRIMARY KEY, process TEXT NOT NULL, format TEXT NOT NULL, source TEXT NOT NULL);

-- A transaction. The root of a family is locked, and its version raised, by every commit that touches the family.
CREATE TABLE {txn} (
    id {key}, status TEXT NOT NULL, error_status TEXT, reference TEXT, hold TEXT, live INTEGER NOT NULL,
    stranded INTEGER NOT NULL, ended DOUBLE PRECISION, data TEXT,
    root_id BIGINT NOT NULL, parent_id BIGINT, standing INTEGER NOT NULL, started DOUBLE PRECISION NOT NULL,
    version BIGINT NOT NULL
);
CREATE INDEX {txn_reference} ON {txn} (reference) WHERE reference IS NOT NULL;
CREATE INDEX {txn_parent} ON {txn} (parent_id, id) WHERE parent_id IS NOT NULL;
CREATE INDEX {txn_stranded} ON {txn} (id) WHERE stranded = 1;

-- One pass of a transaction through one process. `outcome` is NULL while it has tokens.
CREATE TABLE {record} (
    id {key}, process TEXT NOT NULL, definition TEXT NOT NULL, outcome TEXT, ended DOUBLE PRECISION,
    txn_id BIGINT NOT NULL, started DOUBLE PRECISION NOT NULL, variables TEXT NOT NULL
);
CREATE INDEX {record_txn} ON {record} (txn_id);
CREATE INDEX {record_aborted} ON {record} (id) WHERE outcome = 'aborted';

-- Where live records are. States: 0 failed, 1 running, 2 ready, 3 waiting, 4 held.
CREATE TABLE {token} (
    id {key}, process TEXT NOT NULL, node TEXT NOT NULL, queue TEXT NOT NULL, state INTEGER NOT NULL,
    due DOUBLE PRECISION, wait_key TEXT, owner BIGINT, version BIGINT NOT NULL, attempt INTEGER NOT NULL,
    seed BIGINT NOT NULL, pending INTEGER NOT NULL, role INTEGER NOT NULL, data TEXT,
    record_id BIGINT NOT NULL, root_id BIGINT NOT NULL, parent_id BIGINT, priority INTEGER NOT NULL
);
CREATE INDEX {token_ready} ON {token} (process, queue, priority DESC, record_id, id) WHERE state = 2;
CREATE INDEX {token_due} ON {token} (due) WHERE due IS NOT NULL;
CREATE INDEX {token_wait} ON {token} (wait_key, priority DESC, id) WHERE wait_key IS NOT NULL;
CREATE INDEX {token_owner} ON {token} (owner) WHERE owner IS NOT NULL;
CREATE INDEX {token_record} ON {token} (record_id);
CREATE INDEX {token_root} ON {token} (root_id);
CREATE INDEX {token_parent} ON {token} (parent_id) WHERE parent_id IS NOT NULL;

CREATE TABLE {worker} (
    id {key}, host TEXT NOT NULL, pid BIGINT NOT NULL, queues TEXT NOT NULL, started DOUBLE PRECISION NOT NULL,
    lease DOUBLE PRECISION
);

-- Shared state by name: pauses, breakers, limits, cached results. `due` sets an alarm.
CREATE TABLE {cell} (name TEXT PRIMARY KEY, value TEXT NOT NULL, due DOUBLE PRECISION);
CREATE INDEX {cell_due} ON {cell} (due) WHERE due IS NOT NULL;

-- Input keys that were taken. They outlive their records.
CREATE TABLE {seen} (scope TEXT NOT NULL, name TEXT NOT NULL, PRIMARY KEY (scope, name)) {clustered};

-- `notable` is 0 for the lines that every healthy record has.
CREATE TABLE {history} (
    id {serial}, time DOUBLE PRECISION NOT NULL, kind TEXT NOT NULL, process TEXT, step TEXT, record_id BIGINT,
    attempt INTEGER, seconds DOUBLE PRECISION, actor TEXT, detail TEXT, notable INTEGER NOT NULL
);
CREATE INDEX {history_record} ON {history} (record_id);
CREATE INDEX {history_notable} ON {history} (id) WHERE notable = 1;
CREATE INDEX {history_actor} ON {history} (id) WHERE actor IS NOT NULL;

-- Counts, so that status needs no scan: totals at minute 0, and by the minute since the epoch.
CREATE TABLE {tally} (
    minute BIGINT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL, amount BIGINT NOT NULL,
    PRIMARY KEY (minute, kind, name)
) {clustered};

CREATE TABLE {error} (
    id {key}, record_id BIGINT NOT NULL, txn_id BIGINT NOT NULL, root_id BIGINT NOT NULL, token_id BIGINT NOT NULL,
    process TEXT NOT NULL, step TEXT NOT NULL, task TEXT NOT NULL, type TEXT NOT NULL, code TEXT NOT NULL,
    cause TEXT NOT NULL, place TEXT NOT NULL, attempts INTEGER NOT NULL, time DOUBLE PRECISION NOT NULL,
    stops INTEGER NOT NULL, resolution TEXT, resolved_by TEXT, resolved_at DOUBLE PRECISION,
    message TEXT NOT NULL, details TEXT NOT NULL, trace TEXT NOT NULL, input TEXT NOT NULL
);
CREATE INDEX {error_open} ON {error} (id) WHERE resolution IS NULL;
CREATE INDEX {error_cause} ON {error} (cause, id, time, resolution) WHERE resolution IS NULL;
CREATE INDEX {error_root} ON {error} (root_id);
CREATE INDEX {error_stops} ON {error} (process) WHERE stops = 1 AND resolution IS NULL;

-- Finished steps that can still be undone.
CREATE TABLE {undo} (
    id {key}, root_id BIGINT NOT NULL, txn_id BIGINT NOT NULL, record_id BIGINT NOT NULL, definition TEXT NOT NULL,
    node TEXT NOT NULL, scope TEXT NOT NULL, input TEXT NOT NULL, result TEXT NOT NULL, taken_by BIGINT
);
CREATE INDEX {undo_root} ON {undo} (root_id, id);

CREATE TABLE {manual} (
    id {key}, token_id BIGINT NOT NULL, record_id BIGINT NOT NULL, root_id BIGINT NOT NULL, error_id BIGINT,
    process TEXT NOT NULL, step TEXT NOT NULL, name TEXT NOT NULL, teams TEXT NOT NULL, priority INTEGER NOT NULL,
    created DOUBLE PRECISION NOT NULL, due DOUBLE PRECISION, state TEXT NOT NULL, closed_by TEXT,
    closed_at DOUBLE PRECISION, answer TEXT, description TEXT NOT NULL, data TEXT NOT NULL
);
CREATE INDEX {manual_open} ON {manual} (priority DESC, id) WHERE state = 'open';
CREATE INDEX {manual_root} ON {manual} (root_id);

CREATE TABLE {file} (
    id {key}, record_id BIGINT NOT NULL, step TEXT NOT NULL, attempt INTEGER NOT NULL, name TEXT NOT NULL,
    time DOUBLE PRECISION NOT NULL, content {bytes} NOT NULL
);
CREATE INDEX {file_record} ON {file} (record_id);
