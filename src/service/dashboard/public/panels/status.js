import { byId, fill } from '../dom.js';
import { count, percent } from '../format.js';
import { cutOff } from '../stores.js';

/** How long a flush is news. Its mark stays on the charts. */
const FLUSH_NEWS_MS = 10_000;

export function say(headline, tone, effect = '') {
  byId('status').className = tone;
  // A screen reader reads it out whenever it is set.
  if (byId('headline').textContent !== headline) fill('headline', headline);
  fill('effect', effect);
}

/** What has happened, and what that does to the reads. */
export function showStatus(stats) {
  const { count: all, layers } = stats.reads.perSecond;
  const news = [...storeFaults(stats), ...otherNews(stats)];
  if (news.length === 0 && !loadsFail(stats)) return say('Healthy', 'good');

  const isBad = layers.failed.count > 0 || cutOff(stats).MySQL === 'all';
  const isHarmful = layers.stale.count + layers.failed.count > 0;
  const harmless = all > 0 ? 'No read is stale or failing.' : 'There are no reads just now.';
  say(
    news.join(' ') || 'Some reads cannot be loaded from MySQL.',
    isBad ? 'bad' : 'warn',
    isHarmful ? `Stale: ${rate(layers.stale)}. Failing: ${rate(layers.failed)}.` : harmless,
  );
}

/** Stale reads alone are no fault: an expired copy is served, marked, while it is refreshed. */
function loadsFail({ reads, database, instances }) {
  const { stale, failed } = reads.perSecond.layers;
  const gateRefuses =
    database.refusedPerSecond > 0 || instances.some(({ gateBreaker }) => gateBreaker !== 'closed');
  return failed.count > 0 || (stale.count > 0 && gateRefuses);
}

function rate({ count: reads, share }) {
  return `${count(reads)} reads/s (${percent(share)})`;
}

function storeFaults({ instances, database }) {
  const away = cutOff({ instances });
  if (away.MySQL === 'all' && away.Redis === 'all') return ['MySQL and Redis are away.'];
  const faults = Object.entries(away)
    .filter(([, extent]) => extent !== 'none')
    .map(([store, extent]) =>
      extent === 'all' ? `${store} is away.` : `Some instances cannot reach ${store}.`,
    );
  // Without MySQL the rest goes without saying.
  if (away.MySQL !== 'none') return faults;

  if (instances.some(({ trusted }) => !trusted)) return [...faults, 'The cache is not trusted.'];
  if (database.headroom === null) return [...faults, 'Queries to MySQL are failing.'];
  if (away.Redis === 'none') return [];
  return [...faults, 'Local copies stay fresh, and misses go to MySQL.'];
}

function* otherNews({ scope, silentInstances, lastFlush }) {
  if (lastFlush && lastFlush.agoMs < FLUSH_NEWS_MS) yield 'Redis was flushed, or lost its data.';
  if (scope === 'instance') yield "These figures are this instance's alone.";
  else if (silentInstances) yield 'An instance has gone silent, and its reads are not counted.';
}
