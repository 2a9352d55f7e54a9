-- Words in braces are types and options that differ between MySQL and SQLite.
-- Keys are natural, with no foreign or secondary unique keys, so partitions never lock each other.

CREATE TABLE partitions (
  partition_no INTEGER NOT NULL PRIMARY KEY,
  token BIGINT NOT NULL DEFAULT 0,
  next_offset BIGINT NOT NULL DEFAULT 0,
  last_mark BIGINT,
  last_at BIGINT NOT NULL DEFAULT 0,
  owner {name},
  seen_at BIGINT,
  activity {text},
  stopped {text}
) {keyed};

CREATE TABLE resources (
  resource {name} NOT NULL PRIMARY KEY,
  generation BIGINT NOT NULL,
  partition_no INTEGER NOT NULL,
  kind {name},
  title {text},
  last_seq BIGINT NOT NULL,
  last_at BIGINT NOT NULL,
  rows_seq BIGINT NOT NULL,
  erased_seq BIGINT NOT NULL,
  due_at BIGINT,
  available BIGINT,
  held BIGINT NOT NULL,
  confirmed BIGINT NOT NULL,
  waiting BIGINT NOT NULL,
  value BIGINT NOT NULL
) {keyed};

CREATE INDEX resources_due ON resources (partition_no, due_at);

CREATE TABLE ledger (
  resource {name} NOT NULL,
  first_seq BIGINT NOT NULL,
  part INTEGER NOT NULL,
  parts INTEGER NOT NULL,
  last_at BIGINT NOT NULL,
  key_uses {blob} NOT NULL,
  entries {blob} NOT NULL,
  PRIMARY KEY (resource, first_seq, part)
) {wide};

CREATE TABLE outcomes (
  partition_no INTEGER NOT NULL,
  record {record} NOT NULL,
  outcomes {blob} NOT NULL,
  PRIMARY KEY (partition_no, record)
) {wide};

CREATE TABLE chunks (
  partition_no INTEGER NOT NULL,
  record {record} NOT NULL,
  chunk BIGINT NOT NULL,
  bytes {blob} NOT NULL,
  PRIMARY KEY (partition_no, record, chunk)
) {wide};

CREATE TABLE set_aside (
  partition_no INTEGER NOT NULL,
  log_offset BIGINT NOT NULL,
  at BIGINT NOT NULL,
  bytes {blob} NOT NULL,
  PRIMARY KEY (partition_no, log_offset)
) {wide};

CREATE TABLE settings (
  resource {name} NOT NULL PRIMARY KEY,
  version BIGINT NOT NULL,
  json {text} NOT NULL
) {wide};

CREATE TABLE seat_blocks (
  resource {name} NOT NULL,
  block BIGINT NOT NULL,
  json {text} NOT NULL,
  PRIMARY KEY (resource, block)
) {wide};

CREATE TABLE claims (
  resource {name} NOT NULL,
  id BIGINT NOT NULL,
  user {name} NOT NULL,
  state {name} NOT NULL,
  quantity INTEGER NOT NULL,
  created_at BIGINT NOT NULL,
  together INTEGER NOT NULL,
  seats {text},
  category {name},
  total BIGINT,
  expires_at BIGINT,
  metadata {text},
  offer {name},
  PRIMARY KEY (resource, id)
) {keyed};

CREATE TABLE counters (
  resource {name} NOT NULL PRIMARY KEY,
  value BIGINT NOT NULL
) {keyed};

CREATE TABLE counter_sums (
  resource {name} NOT NULL,
  user {name} NOT NULL,
  total BIGINT NOT NULL,
  PRIMARY KEY (resource, user)
) {keyed};

CREATE TABLE solves (
  resource {name} NOT NULL,
  seq BIGINT NOT NULL,
  at BIGINT NOT NULL,
  user {name} NOT NULL,
  team {name} NOT NULL,
  challenge {name} NOT NULL,
  revoked INTEGER NOT NULL,
  withheld INTEGER NOT NULL,
  PRIMARY KEY (resource, seq)
) {keyed};

CREATE TABLE awards (
  resource {name} NOT NULL,
  seq BIGINT NOT NULL,
  at BIGINT NOT NULL,
  team {name} NOT NULL,
  points BIGINT NOT NULL,
  reason {text},
  PRIMARY KEY (resource, seq)
) {keyed};

CREATE TABLE wrong_flags (
  resource {name} NOT NULL,
  team {name} NOT NULL,
  challenge {name} NOT NULL,
  attempts BIGINT NOT NULL,
  PRIMARY KEY (resource, team, challenge)
) {keyed};

CREATE TABLE recent_wrong_flags (
  resource {name} NOT NULL,
  team {name} NOT NULL,
  times {text} NOT NULL,
  PRIMARY KEY (resource, team)
) {keyed};

CREATE TABLE webhook_cursors (
  resource {name} NOT NULL,
  webhook BIGINT NOT NULL,
  set_by_seq BIGINT NOT NULL,
  delivered_seq BIGINT NOT NULL,
  failures BIGINT NOT NULL,
  failed_at BIGINT,
  failure {text},
  PRIMARY KEY (resource, webhook)
) {keyed};
