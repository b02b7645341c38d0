import { openLoop } from '../../rig/index.js';
import type { Dice } from '../dice.js';
import { buyers } from './buyers.js';
import { browser, merchant, skuReader } from './list-users.js';
import { reader } from './readers.js';
import type { Shop, User } from './shop.js';
import { editor, remover, rivalCreators, rivalEditors } from './writers.js';

const READERS = 200;
/** How many of each come for that many readers. */
const CROWD: [user: User, count: number][] = [
  [reader, READERS],
  [browser, 6],
  [skuReader, 8],
  [editor, 5],
  [merchant, 2],
  [rivalEditors, 1],
  [rivalCreators, 1],
  [remover, 1],
  [buyers, 1],
];

/** Sends users until the signal aborts, and resolves when the last of them has left. */
export async function runCrowd(
  shop: Shop,
  dice: Dice,
  readsPerSecond: number,
  signal: AbortSignal,
): Promise<void> {
  // No request makes a user reject, so a rejection is a flaw of the run and must not be lost.
  const errors: unknown[] = [];
  const arrivals = CROWD.map(([user, count]) => {
    const own = dice.fork();
    const send = async (serial: number): Promise<{ status: number }> => {
      await user(shop, own, serial).catch((error: unknown) => errors.push(error));
      return { status: 0 };
    };
    return openLoop({ perSecond: (count / READERS) * readsPerSecond, signal, send });
  });
  await Promise.all([...arrivals, shop.balancer.probeUntil(signal)]);
  if (errors.length > 0) throw errors[0];
}
