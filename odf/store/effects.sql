-- What happened outside, for the steps where that can matter later. `engine/family/effects.py` has the meanings.
-- `id` orders the undos. `top_id` is the oldest ancestor of its transaction, and `holder` the token that is at it.
CREATE TABLE {effect} (
    id {key}, kind {text} NOT NULL, stage {text} NOT NULL, step {text} NOT NULL, turn INTEGER NOT NULL,
    times INTEGER NOT NULL, passed INTEGER NOT NULL, undoable INTEGER NOT NULL, top_id BIGINT NOT NULL,
    root_id BIGINT NOT NULL, txn_id BIGINT NOT NULL, record_id BIGINT NOT NULL, definition {text} NOT NULL,
    node {text} NOT NULL, seed {text} NOT NULL, holder BIGINT, status {text} NOT NULL, anchor BIGINT,
    scope {text} NOT NULL, digest {text}, note {text}, input {text}, result {text},
    nested INTEGER NOT NULL DEFAULT 0, passed_at BIGINT
);
CREATE INDEX {effect_step} ON {effect} (top_id, step, passed, turn);
CREATE INDEX {effect_undoable} ON {effect} (root_id, id) WHERE undoable = 1;
CREATE INDEX {effect_record_id} ON {effect} (record_id) WHERE undoable = 1;
CREATE INDEX {effect_scope} ON {effect} (scope) WHERE scope <> '' AND undoable = 1;
CREATE INDEX {effect_doubt} ON {effect} (root_id) WHERE stage = 'doubt';

-- Steps that still run although nobody waits for them. Each keeps its slot.
CREATE TABLE {abandoned} (token_id BIGINT NOT NULL, owner BIGINT NOT NULL, process {text} NOT NULL);

-- `caller` is the record that called this one.
ALTER TABLE {record} ADD COLUMN caller BIGINT;
ALTER TABLE {record} ADD COLUMN due DOUBLE PRECISION;
ALTER TABLE {record} ADD COLUMN at_risk DOUBLE PRECISION;
CREATE INDEX {record_caller} ON {record} (caller) WHERE caller IS NOT NULL;
CREATE INDEX {record_due} ON {record} (process, due) WHERE outcome IS NULL AND due IS NOT NULL;
CREATE INDEX {record_at_risk} ON {record} (process, at_risk) WHERE outcome IS NULL AND at_risk IS NOT NULL;

-- `origin` is the record that a child was split from.
ALTER TABLE {txn} ADD COLUMN origin BIGINT;
CREATE INDEX {txn_origin} ON {txn} (origin) WHERE origin IS NOT NULL;

-- After one wide split PostgreSQL would expect every child under any parent, and compare each with each in a walk down.
{on_a_server} ALTER TABLE {txn} ALTER COLUMN parent_id SET (n_distinct = -0.5);
{on_a_server} ALTER TABLE {record} ALTER COLUMN caller SET (n_distinct = -0.5);

ALTER TABLE {error} ADD COLUMN in_doubt INTEGER NOT NULL DEFAULT 0;
ALTER TABLE {txn} ADD COLUMN seed {text} NOT NULL DEFAULT '';
ALTER TABLE {token} RENAME COLUMN seed TO number_seed;
ALTER TABLE {token} ADD COLUMN seed {text} NOT NULL DEFAULT '';

-- `number` rises with each new definition. A worker has the `definitions` of its code, and says which steps it `leaves`.
ALTER TABLE {definition} ADD COLUMN number BIGINT NOT NULL DEFAULT 0;
ALTER TABLE {worker} ADD COLUMN definitions {text} NOT NULL DEFAULT '';
ALTER TABLE {worker} ADD COLUMN leaves {text} NOT NULL DEFAULT '[]';

-- The JSON Schema that a manual task was opened with, or `null`. One of format 1 has none.
ALTER TABLE {manual} ADD COLUMN form {text};
-- `holder` is the assignee's name as it is compared. `manual/rows.py` has the meanings of `barred` and `terms`.
ALTER TABLE {manual} ADD COLUMN assignee {text};
ALTER TABLE {manual} ADD COLUMN holder {text} NOT NULL DEFAULT '';
ALTER TABLE {manual} ADD COLUMN barred {text} NOT NULL DEFAULT '';
ALTER TABLE {manual} ADD COLUMN terms {text};
DROP INDEX {manual_open};
-- An inbox is listed and counted from these two alone, since a task's row also holds its data.
CREATE INDEX {manual_inbox} ON {manual} (
    priority DESC, (coalesce(due, 1e18)), id, teams, holder, barred, due, process, step, state
) WHERE state = 'open';
CREATE INDEX {manual_teams} ON {manual} (teams, holder, barred, due, state) WHERE state = 'open';
-- Four eyes read one task of each `likeness`, and none whose is empty. `manual/rows.py` says what makes tasks alike.
ALTER TABLE {manual} ADD COLUMN likeness {text} NOT NULL DEFAULT '';
UPDATE {manual} SET likeness = CAST(id AS TEXT) WHERE state IN ('open', 'completed');
CREATE INDEX {manual_record_id} ON {manual} (record_id, likeness, id);

-- Manual tasks that people are still to be told of.
CREATE TABLE {notice} (id {key}, task_id BIGINT NOT NULL, occasion {text} NOT NULL);

-- One submission. A transaction's children and successors are in its batch. `size` counts those without a parent.
CREATE TABLE {batch} (
    id {key}, name {text} NOT NULL, process {text} NOT NULL, time DOUBLE PRECISION NOT NULL, actor {text} NOT NULL,
    size BIGINT NOT NULL
);
CREATE INDEX {batch_name} ON {batch} (name);
ALTER TABLE {txn} ADD COLUMN batch_id BIGINT;
CREATE INDEX {txn_batch_id} ON {txn} (batch_id, id) WHERE batch_id IS NOT NULL;
ALTER TABLE {error} ADD COLUMN batch_id BIGINT;
CREATE INDEX {error_batch_id} ON {error} (batch_id, resolution) WHERE resolution IS NULL;
ALTER TABLE {seen} ADD COLUMN txn_id BIGINT;

-- What the console remembers for a day, such as the answer to a form that may be sent again. `content` is encrypted.
CREATE TABLE {memo} (name {text} PRIMARY KEY, expires DOUBLE PRECISION NOT NULL, content {text} NOT NULL);
CREATE INDEX {memo_expires} ON {memo} (expires);

-- What one attempt logged and printed: a JSON list of time, source and text.
CREATE TABLE {output} (
    id {key}, record_id BIGINT NOT NULL, step {text} NOT NULL, attempt INTEGER NOT NULL, time DOUBLE PRECISION NOT NULL,
    lines {text} NOT NULL
);
CREATE INDEX {output_record_id} ON {output} (record_id);

-- The audit trail, which is the lines with an actor, outlives a purge. Each then keeps its record's `reference`.
ALTER TABLE {history} ADD COLUMN reference {text};
CREATE INDEX {history_reference} ON {history} (reference) WHERE reference IS NOT NULL;
CREATE INDEX {history_who} ON {history} (actor, id) WHERE actor IS NOT NULL;
CREATE INDEX {history_when} ON {history} (time, id) WHERE actor IS NOT NULL;
CREATE INDEX {history_notable_when} ON {history} (time, id, notable) WHERE notable = 1;

-- Counts open errors by cause and place without reading their rows.
CREATE INDEX {error_places} ON {error} (cause, process, step, in_doubt, id, time, root_id, resolution)
    WHERE resolution IS NULL;

-- Wider than before, so that counts and searches are answered from the index alone.
DROP INDEX {txn_status};
CREATE INDEX {txn_status} ON {txn} (status, id, batch_id, parent_id, started) WHERE status <> 'COMPLETED';
DROP INDEX {token_failed};
CREATE INDEX {token_failed} ON {token} (process, record_id, state, id) WHERE state = 0;

-- Finished transactions and opened errors that are not in the figures yet. `ids` is a JSON list of `size` ids.
CREATE TABLE {unsummed} (id {serial}, kind {text} NOT NULL, size INTEGER NOT NULL, ids {text} NOT NULL);

-- The figures, which outlive a purge. Time is in quarters of an hour since the epoch, and the process '' stands for all.
-- `figure` has counts that are shown by the day. `summary` has counts and histograms, over `width` quarters from `start`.
CREATE TABLE {figure} (
    name {text} NOT NULL, process {text} NOT NULL, quarter BIGINT NOT NULL, amount BIGINT NOT NULL,
    PRIMARY KEY (name, process, quarter)
) {clustered};
CREATE TABLE {summary} (width INTEGER NOT NULL, start BIGINT NOT NULL, content {bytes} NOT NULL, PRIMARY KEY (width, start));

-- CONVERT

ALTER TABLE {token} DROP COLUMN number_seed;
DROP TABLE {undo};

INSERT INTO {unsummed} (kind, size, ids) SELECT 'txn', count(*), CAST({gather}(id) AS TEXT) FROM {txn}
    WHERE ended IS NOT NULL AND live = 0 AND standing = 0 GROUP BY id / 1000 ORDER BY id / 1000;
INSERT INTO {unsummed} (kind, size, ids) SELECT 'error', count(*), CAST({gather}(id) AS TEXT) FROM {error}
    GROUP BY id / 1000 ORDER BY id / 1000;
