-- Times are seconds since the epoch. JSON is text. A name in braces is a table of this use case, or a word of the dialect.
-- No name may end in `_` and another of the names: with `record_txn`, the codes `a` and `a_record` would clash.

-- One row: the schema's version, what makes this database's public ids its own, and the last id given out.
CREATE TABLE {meta} (version INTEGER NOT NULL, salt {text} NOT NULL, number {counter});

CREATE TABLE {definition} (hash {text} PRIMARY KEY, process {text} NOT NULL, format {text} NOT NULL, source {text} NOT NULL);

-- A transaction. The root of a family is locked by every commit that touches the family. Reading it raises its version.
CREATE TABLE {txn} (
    id {key}, status {text} NOT NULL, error_status {text}, reference {text}, hold {text}, live INTEGER NOT NULL,
    stranded INTEGER NOT NULL, ended DOUBLE PRECISION, data {text},
    root_id BIGINT NOT NULL, parent_id BIGINT, standing INTEGER NOT NULL, started DOUBLE PRECISION NOT NULL,
    version BIGINT NOT NULL
) {busy};
CREATE INDEX {txn_reference} ON {txn} (reference) WHERE reference IS NOT NULL;
CREATE INDEX {txn_parent} ON {txn} (parent_id, id) WHERE parent_id IS NOT NULL;
CREATE INDEX {txn_status} ON {txn} (status, id) WHERE status <> 'COMPLETED';
CREATE INDEX {txn_stranded} ON {txn} (id) WHERE stranded = 1;

-- One pass of a transaction through one process. `outcome` is NULL while it has tokens.
CREATE TABLE {record} (
    id {key}, process {text} NOT NULL, definition {text} NOT NULL, outcome {text}, ended DOUBLE PRECISION,
    txn_id BIGINT NOT NULL, started DOUBLE PRECISION NOT NULL, variables {text} NOT NULL
) {busy};
CREATE INDEX {record_txn_id} ON {record} (txn_id);
CREATE INDEX {record_process} ON {record} (process, id);
CREATE INDEX {record_aborted} ON {record} (id) WHERE outcome = 'aborted';
CREATE INDEX {record_started} ON {record} (started, id);

-- Where live records are. States: 0 failed, 1 running, 2 ready, 3 waiting, 4 held.
-- No index holds `node`: it changes at every step, and PostgreSQL would then write all of the row's index entries anew.
CREATE TABLE {token} (
    id {key}, process {text} NOT NULL, node {text} NOT NULL, queue {text} NOT NULL, state INTEGER NOT NULL,
    due DOUBLE PRECISION, wait_key {text}, owner BIGINT, version BIGINT NOT NULL, attempt INTEGER NOT NULL,
    seed BIGINT NOT NULL, pending INTEGER NOT NULL, role INTEGER NOT NULL, data {text},
    record_id BIGINT NOT NULL, root_id BIGINT NOT NULL, parent_id BIGINT, priority INTEGER NOT NULL
) {busy};
CREATE INDEX {token_ready} ON {token} (process, queue, priority DESC, record_id, id) WHERE state = 2;
CREATE INDEX {token_due} ON {token} (due) WHERE due IS NOT NULL;
CREATE INDEX {token_wait} ON {token} (wait_key, priority DESC, id) WHERE wait_key IS NOT NULL;
CREATE INDEX {token_owner} ON {token} (owner) WHERE owner IS NOT NULL;
CREATE INDEX {token_record_id} ON {token} (record_id);
CREATE INDEX {token_root} ON {token} (root_id);
CREATE INDEX {token_parent} ON {token} (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX {token_failed} ON {token} (process, record_id, state) WHERE state = 0;

CREATE TABLE {worker} (
    id {key}, host {text} NOT NULL, pid BIGINT NOT NULL, queues {text} NOT NULL, started DOUBLE PRECISION NOT NULL
);

-- On a server: when each worker's heartbeat was last heard, in the server's time, and how long that holds.
CREATE TABLE {lease} (worker {key}, renewed DOUBLE PRECISION NOT NULL, seconds DOUBLE PRECISION NOT NULL);

-- Shared state by name: pauses, breakers, limits, cached results. `due` sets an alarm.
CREATE TABLE {cell} (name {text} PRIMARY KEY, value {text} NOT NULL, due DOUBLE PRECISION);
CREATE INDEX {cell_due} ON {cell} (due) WHERE due IS NOT NULL;

-- Input keys that were taken. They outlive their records.
-- A key and its scope share a column, since PostgreSQL would otherwise look up the scope and read all of its keys.
CREATE TABLE {seen} (name {text} PRIMARY KEY) {clustered};

-- `notable` is 0 for the lines that every healthy record has.
CREATE TABLE {history} (
    id {serial}, time DOUBLE PRECISION NOT NULL, kind {text} NOT NULL, process {text}, step {text}, record_id BIGINT,
    attempt INTEGER, seconds DOUBLE PRECISION, actor {text}, detail {text}, notable INTEGER NOT NULL
);
CREATE INDEX {history_record_id} ON {history} (record_id);
CREATE INDEX {history_notable} ON {history} (id) WHERE notable = 1;
CREATE INDEX {history_alert} ON {history} (id) WHERE notable = 1 AND substr(kind, 1, 6) = 'alert.';
CREATE INDEX {history_actor} ON {history} (id) WHERE actor IS NOT NULL;

-- Counts, so that status needs no scan: totals at minute 0, and by the minute since the epoch.
-- Writers who work side by side each add to a shard of their own, so readers take the sum.
CREATE TABLE {tally} (
    minute BIGINT NOT NULL, kind {text} NOT NULL, name {text} NOT NULL, shard INTEGER NOT NULL DEFAULT {shard},
    amount BIGINT NOT NULL, PRIMARY KEY (minute, kind, name, shard)
) {clustered};

CREATE TABLE {error} (
    id {key}, record_id BIGINT NOT NULL, txn_id BIGINT NOT NULL, root_id BIGINT NOT NULL, token_id BIGINT NOT NULL,
    process {text} NOT NULL, step {text} NOT NULL, task {text} NOT NULL, type {text} NOT NULL, code {text} NOT NULL,
    cause {text} NOT NULL, place {text} NOT NULL, attempts INTEGER NOT NULL, time DOUBLE PRECISION NOT NULL,
    stops INTEGER NOT NULL, resolution {text}, resolved_by {text}, resolved_at DOUBLE PRECISION,
    message {text} NOT NULL, details {text} NOT NULL, trace {text} NOT NULL, input {text} NOT NULL
);
CREATE INDEX {error_open} ON {error} (id) WHERE resolution IS NULL;
CREATE INDEX {error_cause} ON {error} (cause, id, time, resolution) WHERE resolution IS NULL;
CREATE INDEX {error_root} ON {error} (root_id);
CREATE INDEX {error_stops} ON {error} (process) WHERE stops = 1 AND resolution IS NULL;

-- Finished steps that can still be undone.
CREATE TABLE {undo} (
    id {key}, seed BIGINT NOT NULL, root_id BIGINT NOT NULL, txn_id BIGINT NOT NULL, record_id BIGINT NOT NULL, definition {text} NOT NULL,
    node {text} NOT NULL, scope {text} NOT NULL, input {text} NOT NULL, result {text} NOT NULL, taken_by BIGINT
);
CREATE INDEX {undo_root} ON {undo} (root_id, id);
CREATE INDEX {undo_record_id} ON {undo} (record_id);

CREATE TABLE {manual} (
    id {key}, token_id BIGINT NOT NULL, record_id BIGINT NOT NULL, root_id BIGINT NOT NULL, error_id BIGINT,
    process {text} NOT NULL, step {text} NOT NULL, name {text} NOT NULL, teams {text} NOT NULL, priority INTEGER NOT NULL,
    created DOUBLE PRECISION NOT NULL, due DOUBLE PRECISION, state {text} NOT NULL, closed_by {text},
    closed_at DOUBLE PRECISION, answer {text}, description {text} NOT NULL, data {text} NOT NULL
);
CREATE INDEX {manual_open} ON {manual} (priority DESC, id) WHERE state = 'open';
CREATE INDEX {manual_root} ON {manual} (root_id);

CREATE TABLE {file} (
    id {key}, record_id BIGINT NOT NULL, step {text} NOT NULL, attempt INTEGER NOT NULL, name {text} NOT NULL,
    time DOUBLE PRECISION NOT NULL, content {bytes} NOT NULL
);
CREATE INDEX {file_record_id} ON {file} (record_id);
