import { setImmediate } from 'node:timers/promises';

let turn: Promise<void> | undefined;

/**
 * Resolves to the value once this turn of the event loop has read every socket that was ready. The
 * responses that wait here are then written together, which is cheaper than alternating reads and
 * writes. A single request is not delayed, because the turn ends right after it.
 */
export function atEndOfTurn<T>(value: T): Promise<T> {
  turn ??= setImmediate().then(() => (turn = undefined));
  return turn.then(() => value);
}
