import { setImmediate } from 'node:timers/promises';

let turn: Promise<void> | undefined;

/**
 * Gives the value back once this turn of the event loop has read every socket that was ready.
 * Answers that wait for it leave in one run of writes, which is cheaper than a write between every
 * two reads. A lone request waits for nothing, since its turn ends with it.
 */
export function atEndOfTurn<T>(value: T): Promise<T> {
  turn ??= setImmediate().then(() => (turn = undefined));
  return turn.then(() => value);
}
