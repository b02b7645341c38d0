import { badge, element, fill } from '../dom.js';
import { count } from '../format.js';

/** Only a warning: an instance without Redis still has trust, and its local copies stay fresh. */
const REDIS = {
  up: ['up', 'good'],
  disconnected: ['away', 'warn'],
  'breaker-open': ['breaker open', 'warn'],
};

const HEADINGS = [...document.querySelectorAll('#fleet th')].map((th) => th.textContent);

export function showInstances({ scope, instances, silentInstances }) {
  const silent = silentInstances ? `, ${silentInstances} silent` : '';
  const reporting = `${instances.length} reporting${silent}`;
  fill('fleet-note', scope === 'fleet' ? reporting : 'The others report through MySQL or Redis');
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
  return element('tr', '', ...cells.map(cell));
}

/** A phone has no room for columns, so there each cell shows its own heading. */
function cell(content, column) {
  const node = element('td', '', content);
  node.dataset.heading = HEADINGS[column];
  return node;
}

function mysqlBadge({ mysql, gateBreaker }) {
  if (mysql !== 'up') return badge('away', 'bad');
  return gateBreaker === 'closed' ? badge('up', 'good') : badge('breaker open', 'warn');
}
