import { byId } from '../dom.js';

export function say(text, tone) {
  const status = byId('status');
  status.className = tone;
  // A screen reader reads it out whenever it is set.
  if (status.textContent !== text) status.textContent = text;
}

/** The worst thing that is true, and what it means for the reads. */
export function showStatus({ scope, instances, silentInstances, reads }) {
  const anyInstance = (test) => instances.some(test);
  const redisFault = describeRedisFault(instances);
  const failing = reads.perSecond.layers.failed.count > 0;
  const warn = (fault, outcome = 'Reads go on.') =>
    failing ? say(`${fault} Some reads are failing.`, 'bad') : say(`${fault} ${outcome}`, 'warn');

  if (scope === 'instance') {
    const stores = redisFault ? 'MySQL and Redis are' : 'MySQL is';
    return say(`${stores} away. These figures are this instance's alone.`, 'bad');
  }
  // The upgrade stops their heartbeat on purpose, and they report that as MySQL being away.
  if (anyInstance(({ logPosition }) => logPosition === null)) {
    return warn('Some instances still run release 1.');
  }
  if (anyInstance(({ mysql }) => mysql !== 'up')) return warn('Some instances cannot reach MySQL.');
  if (anyInstance(({ trusted }) => !trusted)) {
    return warn(`${redisFault ?? ''} The cache is not trusted.`.trim());
  }
  if (redisFault) return warn(redisFault, 'Local copies stay fresh, and misses go to MySQL.');
  if (failing) return say('Some reads are failing.', 'bad');
  if (silentInstances) return say('An instance has gone silent.', 'warn');
  return say('Healthy', 'good');
}

function describeRedisFault(instances) {
  const cutOff = instances.filter(({ redis }) => redis !== 'up').length;
  if (cutOff === 0) return undefined;
  return cutOff === instances.length ? 'Redis is away.' : 'Some instances cannot reach Redis.';
}
