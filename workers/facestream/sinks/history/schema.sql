-- Version 1 of the history. Times are UTC seconds. The zone '' is a camera's whole picture.

-- One life of a pipeline's data in Redis: it ends when Redis loses that data.
CREATE TABLE sessions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    token TEXT NOT NULL UNIQUE,  -- also kept in Redis, which is how the loss is noticed
    pipeline TEXT NOT NULL,      -- tells apart pipelines that share this file
    position TEXT NOT NULL,      -- the id of the last entry taken from the events stream
    known_at REAL NOT NULL,      -- the stream held nothing more at this time
    settled INTEGER NOT NULL,    -- a later session has ended its visits and taken over its outbox
    keep_seconds REAL NOT NULL   -- its retention
);

CREATE TABLE events (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    at REAL NOT NULL,
    id TEXT NOT NULL,
    camera TEXT NOT NULL,
    type TEXT NOT NULL,
    json TEXT NOT NULL,
    UNIQUE (at, id)
);
CREATE INDEX events_by_camera ON events (camera, type);
CREATE INDEX events_by_type ON events (type);

-- What a report has rows for.
CREATE TABLE places (
    id INTEGER PRIMARY KEY,
    camera TEXT NOT NULL,
    zone TEXT NOT NULL,
    pipeline TEXT NOT NULL,
    listed INTEGER NOT NULL,  -- in the pipeline's settings
    first_at REAL NOT NULL,
    last_at REAL,             -- NULL while the pipeline still has it
    UNIQUE (camera, zone)
);

-- Visits by the quarter of an hour in which they began: every time zone's hours are made of those.
CREATE TABLE counts (
    place INTEGER NOT NULL,
    quarter INTEGER NOT NULL,
    visits INTEGER NOT NULL,
    ended INTEGER NOT NULL DEFAULT 0,
    dwell_seconds REAL NOT NULL DEFAULT 0,  -- of those that have ended
    PRIMARY KEY (place, quarter)
) WITHOUT ROWID;

-- When each camera's frames were analysed. Spans may overlap.
CREATE TABLE spans (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    camera TEXT NOT NULL,
    since REAL NOT NULL,
    until REAL NOT NULL
);
CREATE INDEX spans_by_camera ON spans (camera, until);

CREATE TABLE cameras (
    session INTEGER NOT NULL,
    camera TEXT NOT NULL,
    span INTEGER,                       -- the one that its next event extends
    up TEXT,                            -- its camera_up event, until the camera_down
    present INTEGER NOT NULL DEFAULT 0, -- it is up and shows the present, so its span runs to the session's known_at
    PRIMARY KEY (session, camera)
) WITHOUT ROWID;

CREATE TABLE open_visits (
    session INTEGER NOT NULL,
    camera TEXT NOT NULL,
    track_id TEXT NOT NULL,
    zone TEXT NOT NULL,
    at REAL NOT NULL,
    counted INTEGER NOT NULL,
    json TEXT NOT NULL,  -- the event that began it
    PRIMARY KEY (session, camera, track_id, zone)
) WITHOUT ROWID;

-- One row for each event that a sink has not yet delivered.
CREATE TABLE outbox (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    session INTEGER NOT NULL,
    sink TEXT NOT NULL,
    entry TEXT NOT NULL,  -- its id in this session's stream, or '' if it has no place in that order
    camera TEXT NOT NULL,
    json BLOB NOT NULL,
    due_at REAL NOT NULL,
    held INTEGER NOT NULL  -- a camera_down that waits for due_at, and that a camera_up may cancel
);
CREATE INDEX outbox_by_sink ON outbox (session, sink);
CREATE INDEX outbox_held ON outbox (session, sink, camera) WHERE held;

CREATE TABLE sinks (
    session INTEGER NOT NULL,
    sink TEXT NOT NULL,
    position TEXT NOT NULL,  -- the last entry that was considered for its outbox
    PRIMARY KEY (session, sink)
) WITHOUT ROWID;

-- Cameras that are down, for sinks with min_down_seconds.
CREATE TABLE outages (
    session INTEGER NOT NULL,
    sink TEXT NOT NULL,
    camera TEXT NOT NULL,
    due_at REAL NOT NULL,
    PRIMARY KEY (session, sink, camera)
) WITHOUT ROWID;
