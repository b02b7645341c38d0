import { byId } from '../dom.js';

export function say(text, tone) {
  const status = byId('status');
  status.className = tone;
  // A screen reader reads it out whenever it is set.
  if (status.textContent !== text) status.textContent = text;
}

/** The worst thing that is true, in one sentence. */
export function showStatus({ scope, instances, silentInstances, reads }) {
  const anyWithout = (store) => instances.some((instance) => instance[store] !== 'up');
  const noRedis = instances.filter(({ redis }) => redis !== 'up').length;
  const failing = reads.perSecond.layers.failed.count > 0;
  const outcome = failing ? 'Some reads are failing.' : 'Reads go on.';
  const tone = failing ? 'bad' : 'warn';

  if (scope === 'instance') {
    const stores = noRedis ? 'MySQL and Redis are' : 'MySQL is';
    return say(`${stores} away. These figures are this instance's alone.`, 'bad');
  }
  if (anyWithout('mysql')) return say(`Some instances cannot reach MySQL. ${outcome}`, tone);
  if (noRedis === instances.length) return say(`Redis is away. ${outcome}`, tone);
  if (noRedis) return say(`Some instances cannot reach Redis. ${outcome}`, tone);
  if (instances.some(({ trusted }) => !trusted)) {
    return say(`The cache is not trusted. ${outcome}`, tone);
  }
  if (failing) return say(outcome, tone);
  if (silentInstances) return say('An instance has gone silent.', 'warn');
  return say('Healthy', 'good');
}
