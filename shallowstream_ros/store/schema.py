"""The tables of each format, and the way from one format to the next."""

APPLICATION_ID = 0x5353524D
END = "offset_ns + (last_seen_ns - stamp_ns)"
"""When a keyframe's view was last seen, on the timeline."""
IN_LIST = "IN (SELECT value FROM json_each(?))"
BOX = "box_left, box_top, box_right, box_bottom"

_FORMAT_1 = """
    CREATE TABLE meta (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
    CREATE TABLE profile (data BLOB NOT NULL);
    CREATE TABLE runs (
        run INTEGER PRIMARY KEY AUTOINCREMENT, source TEXT NOT NULL, epoch INTEGER NOT NULL,
        offset_ns INTEGER NOT NULL);
    CREATE TABLE progress (
        source TEXT, camera TEXT, frames INTEGER NOT NULL, PRIMARY KEY (source, camera)) WITHOUT ROWID;
    CREATE TABLE keyframes (
        id INTEGER PRIMARY KEY AUTOINCREMENT, run INTEGER NOT NULL, event INTEGER NOT NULL,
        camera TEXT NOT NULL, frame_id TEXT NOT NULL, width INTEGER NOT NULL, height INTEGER NOT NULL,
        rotation INTEGER NOT NULL, stamp_ns INTEGER NOT NULL, last_seen_ns INTEGER NOT NULL,
        offset_ns INTEGER NOT NULL, pose_frame TEXT, x REAL, y REAL, z REAL,
        qx REAL, qy REAL, qz REAL, qw REAL,
        grid_rows INTEGER NOT NULL, grid_columns INTEGER NOT NULL, novelty REAL NOT NULL);
    CREATE INDEX by_camera ON keyframes (camera, id);
    CREATE INDEX by_end ON keyframes (offset_ns + (last_seen_ns - stamp_ns));
    CREATE TABLE keys (id INTEGER PRIMARY KEY REFERENCES keyframes ON DELETE CASCADE, data BLOB NOT NULL);
    CREATE TABLE images (id INTEGER PRIMARY KEY REFERENCES keyframes ON DELETE CASCADE, data BLOB NOT NULL);
    CREATE TABLE embeddings (
        id INTEGER PRIMARY KEY REFERENCES keyframes ON DELETE CASCADE, data BLOB NOT NULL);
    CREATE TABLE watches (
        name TEXT PRIMARY KEY, condition TEXT NOT NULL, cameras TEXT NOT NULL, min_duration REAL NOT NULL,
        active INTEGER NOT NULL, confidence REAL NOT NULL, evidence INTEGER NOT NULL);
"""

# Format 1 had no wall clock for a run, but a run's keyframes show it where their stamps are from 2001 on.
_WALL_OF_FORMAT_1 = """(
    SELECT stamp_ns - keyframes.offset_ns + old.offset_ns FROM main.keyframes
    WHERE keyframes.run = old.run AND stamp_ns >= 1e18 ORDER BY id DESC LIMIT 1)"""


def keys_table(encoder: str) -> str:
    return f"keys_{encoder}"


def _blob_table(name: str) -> str:
    return f"""
    CREATE TABLE {name} (
        id INTEGER PRIMARY KEY REFERENCES keyframes ON DELETE CASCADE, data BLOB NOT NULL,
        codec TEXT NOT NULL);
    """


def _followed(table: str) -> str:
    """Let an index list a table of keys without reading the keys, and follow its changes."""
    return f"""
    CREATE INDEX {table}_ids ON {table} (id);
    CREATE TRIGGER {table}_added AFTER INSERT ON {table} BEGIN INSERT INTO changes (id) VALUES (new.id); END;
    CREATE TRIGGER {table}_gone AFTER DELETE ON {table} BEGIN INSERT INTO changes (id) VALUES (old.id); END;
    """


# No picture, key or embedding is rewritten, so this takes little time and little disk.
_FORMAT_2 = f"""
    INSERT INTO meta VALUES ('uuid', lower(hex(randomblob(16))));

    CREATE TABLE encoders (name TEXT PRIMARY KEY, model TEXT NOT NULL, profile BLOB NOT NULL);
    INSERT INTO encoders SELECT 'shallow', value, data FROM meta, profile WHERE name = 'model';
    DELETE FROM meta WHERE name = 'model';
    DROP TABLE profile;

    ALTER TABLE runs RENAME COLUMN source TO recording;
    ALTER TABLE progress RENAME COLUMN source TO recording;
    ALTER TABLE runs ADD COLUMN source TEXT NOT NULL DEFAULT '';
    ALTER TABLE runs ADD COLUMN wall_ns INTEGER;
    UPDATE runs AS old SET source = recording, wall_ns = {_WALL_OF_FORMAT_1};

    DROP INDEX by_camera;
    CREATE INDEX by_camera ON keyframes (camera, offset_ns);
    CREATE INDEX by_time ON keyframes (offset_ns);

    CREATE TABLE changes (number INTEGER PRIMARY KEY AUTOINCREMENT, id INTEGER NOT NULL);
    CREATE TRIGGER changes_kept AFTER INSERT ON changes
        BEGIN DELETE FROM changes WHERE number <= new.number - 1024; END;
    CREATE TABLE forgotten (id INTEGER PRIMARY KEY REFERENCES keyframes ON DELETE CASCADE);
    CREATE TRIGGER forgotten_added AFTER INSERT ON forgotten
        BEGIN INSERT INTO changes (id) VALUES (new.id); END;
    CREATE VIEW remembered AS SELECT * FROM keyframes WHERE id NOT IN (SELECT id FROM forgotten);

    ALTER TABLE keys RENAME TO keys_shallow;
    ALTER TABLE keys_shallow ADD COLUMN codec TEXT NOT NULL DEFAULT 'int4';
    ALTER TABLE images ADD COLUMN codec TEXT NOT NULL DEFAULT 'jpeg';
    ALTER TABLE embeddings ADD COLUMN codec TEXT NOT NULL DEFAULT 'int8';
    CREATE INDEX embeddings_ids ON embeddings (id);
    {_followed("keys_shallow")}
    {_blob_table("keys_glance")}
    {_followed("keys_glance")}
    {_blob_table("pointers")}
    CREATE TABLE backlog (
        id INTEGER PRIMARY KEY REFERENCES keyframes ON DELETE CASCADE, novelty REAL NOT NULL,
        stand_in INTEGER NOT NULL);
    CREATE INDEX by_novelty ON backlog (novelty);
    CREATE INDEX distinct_views ON backlog (novelty) WHERE stand_in = 0;
    {_blob_table("depths")}
    {_blob_table("geometries")}
    {_blob_table("descriptions")}
    CREATE TABLE places (
        name TEXT PRIMARY KEY COLLATE NOCASE, pose_frame TEXT NOT NULL, x REAL, y REAL, z REAL,
        qx REAL, qy REAL, qz REAL, qw REAL, radius REAL NOT NULL, run INTEGER NOT NULL);
"""

# Formats 1 and 2 only counted what they thinned. It came from the older half of each camera's keyframes.
_GAPS_BEFORE_FORMAT_3 = """
    SELECT run, camera, 'thinned' AS cause, stamp_ns, start_ns AS offset_ns, edge_ns - start_ns AS length_ns,
        CAST((edge_ns - start_ns) * 1.0 * thinned / (thinned + half) AS INTEGER) AS missing_ns
    FROM (SELECT run, camera, stamp_ns, min(offset_ns) AS start_ns FROM keyframes GROUP BY camera),
        (SELECT value AS thinned FROM meta WHERE name = 'thinned'),
        (SELECT count(*) / 2 AS half FROM keyframes),
        (SELECT offset_ns AS edge_ns FROM keyframes ORDER BY 1
            LIMIT 1 OFFSET (SELECT count(*) / 2 FROM keyframes))
    WHERE edge_ns > start_ns"""

# `odometry` is a pose, as seven doubles. Corrections with stamps up to `corrected_ns` have been applied.
_ANCHOR = "stamp_ns INTEGER NOT NULL, corrected_ns INTEGER NOT NULL, odometry BLOB NOT NULL"
_PLACE = "name TEXT PRIMARY KEY COLLATE NOCASE REFERENCES places ON DELETE CASCADE"
_OBSERVATION = "number INTEGER PRIMARY KEY REFERENCES observations ON DELETE CASCADE"

# An observation's `ahead`, `beside` and `above` are in the robot's own frame, so a corrected pose moves it.
_FORMAT_3 = f"""
    CREATE TABLE gaps (
        run INTEGER NOT NULL, camera TEXT NOT NULL, cause TEXT NOT NULL, stamp_ns INTEGER NOT NULL,
        offset_ns INTEGER NOT NULL, length_ns INTEGER NOT NULL, missing_ns INTEGER NOT NULL);
    INSERT INTO gaps {_GAPS_BEFORE_FORMAT_3};
    CREATE TABLE pending (id INTEGER PRIMARY KEY REFERENCES keyframes ON DELETE CASCADE);
    CREATE TABLE digests (digest INTEGER PRIMARY KEY);

    CREATE TABLE maps (run INTEGER PRIMARY KEY, name TEXT NOT NULL);
    CREATE TABLE doubts (run INTEGER, camera TEXT, cause TEXT NOT NULL, PRIMARY KEY (run, camera));
    CREATE TABLE anchors (id INTEGER PRIMARY KEY REFERENCES keyframes ON DELETE CASCADE, {_ANCHOR});
    CREATE TABLE place_maps ({_PLACE}, map TEXT NOT NULL);
    CREATE TABLE place_anchors ({_PLACE}, run INTEGER NOT NULL, camera TEXT NOT NULL, {_ANCHOR});

    CREATE TABLE unannotated (id INTEGER PRIMARY KEY REFERENCES keyframes ON DELETE CASCADE);
    INSERT INTO unannotated SELECT id FROM keyframes;
    CREATE TABLE observations (
        number INTEGER PRIMARY KEY AUTOINCREMENT, id INTEGER NOT NULL REFERENCES keyframes ON DELETE CASCADE,
        thing INTEGER NOT NULL, stay INTEGER NOT NULL, {BOX},
        label TEXT NOT NULL, score REAL NOT NULL, on_surface INTEGER NOT NULL,
        ahead REAL, beside REAL, above REAL, breadth REAL NOT NULL, tallness REAL NOT NULL);
    CREATE INDEX observations_by_keyframe ON observations (id);
    CREATE INDEX observations_by_thing ON observations (thing);
    CREATE TABLE vectors ({_OBSERVATION}, name TEXT NOT NULL, cosine REAL NOT NULL, data BLOB NOT NULL);
    CREATE TABLE crops ({_OBSERVATION}, data BLOB NOT NULL);
    CREATE INDEX observations_by_stay ON observations (stay);
    CREATE TABLE absences (
        stay INTEGER, id INTEGER REFERENCES keyframes ON DELETE CASCADE, {BOX},
        PRIMARY KEY (stay, id)) WITHOUT ROWID;
    CREATE INDEX absences_by_keyframe ON absences (id);
    CREATE TABLE lessons (
        thing INTEGER PRIMARY KEY, name TEXT NOT NULL, note TEXT NOT NULL, rejected TEXT NOT NULL);
    CREATE TRIGGER observations_gone AFTER DELETE ON observations BEGIN
        DELETE FROM absences WHERE stay = old.stay
            AND NOT EXISTS (SELECT 1 FROM observations WHERE stay = old.stay);
        DELETE FROM lessons WHERE thing = old.thing
            AND NOT EXISTS (SELECT 1 FROM observations WHERE thing = old.thing);
        END;
    CREATE TABLE readings (
        number INTEGER PRIMARY KEY AUTOINCREMENT, id INTEGER NOT NULL REFERENCES keyframes ON DELETE CASCADE,
        line INTEGER NOT NULL, stay INTEGER NOT NULL, {BOX}, text TEXT NOT NULL, code TEXT NOT NULL,
        score REAL NOT NULL, ahead REAL, beside REAL, above REAL,
        breadth REAL NOT NULL, tallness REAL NOT NULL);
    CREATE INDEX readings_by_keyframe ON readings (id);
    CREATE INDEX readings_by_line ON readings (line);
    CREATE INDEX readings_by_stay ON readings (stay);
    CREATE TABLE revisits (
        id INTEGER PRIMARY KEY REFERENCES keyframes ON DELETE CASCADE,
        earlier INTEGER NOT NULL REFERENCES keyframes ON DELETE CASCADE);
    CREATE INDEX revisits_by_earlier ON revisits (earlier);

    CREATE TABLE alerts (
        id INTEGER REFERENCES keyframes ON DELETE CASCADE, name TEXT, condition TEXT NOT NULL,
        confidence REAL NOT NULL, region TEXT NOT NULL, PRIMARY KEY (id, name)) WITHOUT ROWID;
"""

MIGRATIONS = [_FORMAT_1, _FORMAT_2, _FORMAT_3]
"""Each script takes the format from its index to the next version. A released script never changes."""
FORMAT_VERSION = len(MIGRATIONS)

_NO_BLOBS = "SELECT 0 AS id, x'' AS data, '' AS codec WHERE 0"
_NO_BOX = "0 AS box_left, 0 AS box_top, 0 AS box_right, 0 AS box_bottom"

_NEXT_AS_VIEWS = [
    f"""
    CREATE TEMP VIEW encoders AS
        SELECT 'shallow' AS name, value AS model, data AS profile
        FROM meta, profile WHERE meta.name = 'model';
    CREATE TEMP VIEW runs AS
        SELECT run, source AS recording, epoch, offset_ns, source, {_WALL_OF_FORMAT_1} AS wall_ns
        FROM main.runs AS old;
    CREATE TEMP VIEW progress AS SELECT source AS recording, camera, frames FROM main.progress;
    CREATE TEMP VIEW forgotten AS SELECT 0 AS id WHERE 0;
    CREATE TEMP VIEW remembered AS SELECT * FROM keyframes;
    CREATE TEMP VIEW keys_shallow AS SELECT id, data, 'int4' AS codec FROM keys;
    CREATE TEMP VIEW keys_glance AS {_NO_BLOBS};
    CREATE TEMP VIEW pointers AS {_NO_BLOBS};
    CREATE TEMP VIEW depths AS {_NO_BLOBS};
    CREATE TEMP VIEW geometries AS {_NO_BLOBS};
    CREATE TEMP VIEW descriptions AS {_NO_BLOBS};
    CREATE TEMP VIEW places AS SELECT '' AS name WHERE 0;
    CREATE TEMP VIEW backlog AS SELECT 0 AS id, 0 AS novelty, 0 AS stand_in WHERE 0;
    CREATE TEMP VIEW images AS SELECT id, data, 'jpeg' AS codec FROM main.images;
    CREATE TEMP VIEW embeddings AS SELECT id, data, 'int8' AS codec FROM main.embeddings;
    """,
    f"""
    CREATE TEMP VIEW gaps AS {_GAPS_BEFORE_FORMAT_3};
    CREATE TEMP VIEW pending AS SELECT 0 AS id WHERE 0;
    CREATE TEMP VIEW digests AS SELECT 0 AS digest WHERE 0;
    CREATE TEMP VIEW maps AS SELECT 0 AS run, '' AS name WHERE 0;
    CREATE TEMP VIEW doubts AS SELECT 0 AS run, '' AS camera, '' AS cause WHERE 0;
    CREATE TEMP VIEW place_maps AS SELECT '' AS name, '' AS map WHERE 0;
    CREATE TEMP VIEW unannotated AS SELECT id FROM keyframes;
    CREATE TEMP VIEW observations AS
        SELECT 0 AS number, 0 AS id, 0 AS thing, 0 AS stay, {_NO_BOX},
            '' AS label, 0 AS score, 0 AS on_surface, 0 AS ahead, 0 AS beside, 0 AS above, 0 AS breadth,
            0 AS tallness WHERE 0;
    CREATE TEMP VIEW vectors AS SELECT 0 AS number, '' AS name, 0 AS cosine, x'' AS data WHERE 0;
    CREATE TEMP VIEW crops AS SELECT 0 AS number, x'' AS data WHERE 0;
    CREATE TEMP VIEW absences AS SELECT 0 AS stay, 0 AS id, {_NO_BOX} WHERE 0;
    CREATE TEMP VIEW lessons AS SELECT 0 AS thing, '' AS name, '' AS note, '' AS rejected WHERE 0;
    CREATE TEMP VIEW readings AS
        SELECT 0 AS number, 0 AS id, 0 AS line, 0 AS stay, {_NO_BOX}, '' AS text, '' AS code, 0 AS score,
            0 AS ahead, 0 AS beside, 0 AS above, 0 AS breadth, 0 AS tallness WHERE 0;
    CREATE TEMP VIEW revisits AS SELECT 0 AS id, 0 AS earlier WHERE 0;
    CREATE TEMP VIEW alerts AS
        SELECT 0 AS id, '' AS name, '' AS condition, 0 AS confidence, '' AS region WHERE 0;
    """,
]
"""The first shows format 1 as format 2, and so on."""


def as_current(version: int) -> str:
    """Return views, held by the connection alone, through which a reader sees a format as the current one."""
    return "".join(_NEXT_AS_VIEWS[version - 1 :])
