import type { Drill } from '../drill.js';
import { backInTime } from './back-in-time.drill.js';
import { crash } from './crash.drill.js';
import { flashSale } from './flash-sale.drill.js';
import { hotKey } from './hot-key.drill.js';
import { ladder } from './ladder.drill.js';
import { massExpiry } from './mass-expiry.drill.js';
import { missingIds } from './missing-ids.drill.js';
import { redisOutage } from './redis-outage.drill.js';
import { staleList } from './stale-list.drill.js';
import { staleRefill } from './stale-refill.drill.js';
import { strongRead } from './strong-read.drill.js';
import { windowEdge } from './window-edge.drill.js';

const DRILLS = [
  missingIds,
  hotKey,
  massExpiry,
  redisOutage,
  staleRefill,
  crash,
  backInTime,
  strongRead,
  staleList,
  flashSale,
  windowEdge,
  ladder,
];

/** Each once, in the order asked for. No name means all of them. */
export function chooseDrills(names: string[]): Drill[] {
  const asked = names.flatMap((name) => name.split(',')).filter((name) => name.trim() !== '');
  return asked.length === 0 ? DRILLS : [...new Set(asked.map(findDrill))];
}

function findDrill(asked: string): Drill {
  const letters = (name: string): string => name.toLowerCase().replace(/[\s_-]/g, '');
  const drill = DRILLS.find(({ name }) => letters(name) === letters(asked));
  if (drill) return drill;
  const choices = DRILLS.map(({ name, title }) => `  ${name.padEnd(14)}${title}`);
  throw new Error(
    [`There is no drill ${JSON.stringify(asked)}. These exist:`, ...choices].join('\n'),
  );
}
