import { createHook } from 'node:async_hooks';
import { setFlagsFromString } from 'node:v8';

const keptAlive: object[] = [];

/** For the service's own process. The library changes no setting of its host's. */
export function tuneV8(): void {
  // Requests that wait in an overload live long. V8 would learn from them to put every later request
  // straight into the heap's old generation, and collecting those takes time from the answers.
  setFlagsFromString('--no-allocation-site-pretenuring');
  // V8 lets the heap grow to four times what is live, and a scan fills that with evicted copies.
  setFlagsFromString('--heap-growing-percent=30');
  // To optimize the SQL parser's WASM, V8 would take 70 MB that the process never gets back.
  setFlagsFromString('--liftoff-only');
  keepNextTickFast();
}

/**
 * `process.nextTick` makes an object for each call, and every request makes several calls. If a few
 * garbage collections find none of those objects, V8 forgets their shape. `nextTick` is then five
 * times slower for good, which costs a hit a tenth of its time. So we keep one such object.
 */
export function keepNextTickFast(): void {
  const hook = createHook({ init: (_id, _type, _cause, tick) => void keptAlive.push(tick) });
  hook.enable();
  process.nextTick(() => undefined);
  hook.disable();
}
