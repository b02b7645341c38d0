import { badge, figure, fill } from '../dom.js';
import { count, duration } from '../format.js';

export function showFreshness({ freshness }) {
  const { boundMs, logPosition, pendingWrites, outboxLagMs, binlog, binlogLagMs, filter, audit } =
    freshness;
  const lag = (ms) => badge(duration(ms), ms < boundMs ? 'good' : 'warn');
  fill(
    'freshness-rows',
    figure('Log position', badge(count(logPosition), 'idle')),
    figure('Pending writes', badge(count(pendingWrites), 'idle')),
    figure('Outbox lag', lag(outboxLagMs)),
    figure('Binlog lag', binlog === 'none' ? badge('not followed', 'idle') : lag(binlogLagMs)),
    figure(
      'Bloom filter',
      filter ? badge(`${count(filter.count)} ids`, 'good') : badge('not in use', 'warn'),
    ),
    figure('Audited entries', badge(count(audit.checked), 'idle')),
    figure('Found stale', badge(count(audit.violations), audit.violations > 0 ? 'bad' : 'good')),
  );
}
