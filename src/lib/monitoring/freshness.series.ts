import type { Auditor } from '../audit/auditor.js';
import type { Binlog } from '../binlog/binlog.js';
import type { Heartbeat } from '../core/log/heartbeat.js';
import { by, one, seconds, type Series, series } from './samples.js';

export function heartbeatSeries(heartbeat: Heartbeat): Series[] {
  return [
    series(
      'trusted',
      'Whether a heartbeat read the change log within the staleness bound. It needs no Redis.',
      () => one(heartbeat.state.trusted),
    ),
    series(
      'heartbeats_total',
      'Reads of the outbox and the change log, both regular and asked for by reads.',
      () => by('outcome', heartbeat.state.beats),
    ),
    series(
      'epochs_minted_total',
      'Times that this instance found the database gone back in time, and started a new epoch.',
      () => one(heartbeat.state.epochsMinted),
    ),
    series(
      'log_position',
      'The newest position in the change log that this instance has read.',
      () => one(heartbeat.state.position),
    ),
    series('pending_writes', 'Writes that are in the outbox and wait for the change log.', () =>
      one(heartbeat.state.pendingWrites),
    ),
    series(
      'outbox_lag_seconds',
      'How long the oldest outbox row has been due for the change log.',
      () => seconds(heartbeat.state.outboxLagMs),
    ),
  ];
}

export function binlogSeries(binlog: Binlog): Series[] {
  return [
    series('binlog_followed', 'Whether the binlog is followed.', () =>
      one(binlog.stats().state !== 'none'),
    ),
    series('binlog_leader', 'Whether this instance is the one that follows it.', () =>
      one(binlog.stats().leader),
    ),
    series('binlog_lag_seconds', 'Time since the follower was last known to be current.', () =>
      seconds(binlog.stats().lagMs),
    ),
    series('binlog_keys_total', 'Keys invalidated for the binlog.', () =>
      one(binlog.stats().events),
    ),
    series('binlog_gaps_total', 'Times that the binlog could not name the keys.', () =>
      one(binlog.stats().gaps),
    ),
  ];
}

export function auditSeries(auditor: Auditor): Series[] {
  return [
    series('audit_checks_total', 'Cached keys compared with the database.', () =>
      one(auditor.stats().checked),
    ),
    series('audit_violations_total', 'Keys still stale a whole bound later.', () =>
      one(auditor.stats().violations),
    ),
    series('audit_repairs_total', 'Stale keys invalidated.', () => one(auditor.stats().repaired)),
  ];
}
