import { badge, element, fill } from '../dom.js';
import { count } from '../format.js';

/** Only a warning: an instance without Redis still has trust, and its local copies stay fresh. */
const REDIS = {
  up: ['up', 'good'],
  disconnected: ['away', 'warn'],
  'breaker-open': ['breaker open', 'warn'],
};

export function showInstances({ scope, instances, silentInstances }) {
  const silent = silentInstances ? `, ${silentInstances} silent` : '';
  const reporting = `${instances.length} reporting${silent}`;
  fill('fleet-note', scope === 'fleet' ? reporting : 'The others report through MySQL');
  fill('instances', ...instances.map(row));
}

function row(instance) {
  const cells = [
    instance.name,
    count(instance.readsPerSecond),
    instance.trusted ? badge('trusted', 'good') : badge('not trusted', 'warn'),
    badge(...REDIS[instance.redis]),
    mysqlBadge(instance),
    count(instance.logPosition),
  ];
  return element('tr', '', ...cells.map((cell) => element('td', '', cell)));
}

function mysqlBadge({ mysql, gateBreaker }) {
  if (gateBreaker !== 'closed') return badge(`breaker ${gateBreaker}`, 'bad');
  return mysql === 'up' ? badge('up', 'good') : badge('away', 'bad');
}
