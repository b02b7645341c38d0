import { badge, figure, fill } from '../dom.js';
import { count, duration, UNKNOWN } from '../format.js';

export function showFreshness({ freshness, instances }) {
  const { boundMs, logPosition, pendingWrites, outboxLagMs, binlog, binlogLagMs, filter, audit } =
    freshness;
  // Without trust, heartbeats do not complete and the auditor pauses. A low figure proves nothing.
  const fine = instances.some(({ trusted }) => trusted) ? 'good' : 'idle';
  const known = (value, format, tone) =>
    value === null ? badge(UNKNOWN, 'warn') : badge(format(value), tone);
  const lag = (ms) => known(ms, duration, ms < boundMs ? fine : 'warn');
  const noViolation = audit.checked > 0 ? fine : 'idle';
  fill(
    'freshness-rows',
    figure('Log position', known(logPosition, count, 'idle')),
    figure('Pending writes', known(pendingWrites, count, 'idle')),
    figure('Outbox lag', lag(outboxLagMs)),
    figure('Binlog lag', binlog === 'none' ? badge('not followed', 'idle') : lag(binlogLagMs)),
    figure(
      'Bloom filter',
      filter ? badge(`${count(filter.count)} ids`, fine) : badge('not in use', 'warn'),
    ),
    figure('Audited entries', badge(count(audit.checked), 'idle')),
    figure('Found stale', badge(count(audit.violations), audit.violations ? 'bad' : noViolation)),
  );
}
