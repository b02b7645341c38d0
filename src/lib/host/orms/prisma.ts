import { setImmediate as nextTurn } from 'node:timers/promises';
import { currentLoad, type RunningLoad } from './loads.js';

/** Where Prisma looks for a tracer: under its own major version first, and then under the last name. */
const VERSIONED_GLOBALS = ['V6_PRISMA_INSTRUMENTATION', 'V7_PRISMA_INSTRUMENTATION'];
const COMMON_GLOBAL = 'PRISMA_INSTRUMENTATION';

interface Tracer {
  runInChildSpan(span: string | { name: string }, work: () => unknown): unknown;
}

/** What Prisma does when the app has no tracer. */
const NO_TRACER = {
  isEnabled: (): boolean => false,
  getTraceParent: (): string => '00-10-10-00',
  dispatchEngineSpans: (): void => undefined,
  getActiveContext: (): void => undefined,
  runInChildSpan: (_span: unknown, work: () => unknown): unknown => work(),
};

let isWrapped = false;
/** The event loop turn that each load's operations are waiting for. */
const turns = new WeakMap<RunningLoad, Promise<void>>();
/** Who has handed Prisma an operation in this tick. `undefined` stands for code outside any load. */
const sendersOfTick = new Set<RunningLoad | undefined>();

/**
 * Prisma collects the `findUnique` calls of one tick, and all the calls in a transaction. It sends
 * them on the next tick, in the async context of the first:
 *
 *     load A asks for user 1
 *     load B asks for user 2
 *     Prisma sends one statement, as A: B seems not to have read the table at all
 *
 * So each load starts its operations in a turn of the event loop that is its own. Prisma's tracing
 * interface is the one place where every client lets us do that, with no code in the app. A tracer of
 * the app's own keeps working, whether it was set before ours or is set later.
 */
export function wrapPrisma(): void {
  if (isWrapped) return;
  isWrapped = true;
  for (const name of VERSIONED_GLOBALS) standInFor(name);
  standInFor(COMMON_GLOBAL, NO_TRACER);
}

function standInFor(name: string, fallback?: Tracer): void {
  let given: { helper: Tracer } | undefined;
  const set = (value?: { helper?: Tracer }): void => {
    const tracer = value?.helper ?? fallback;
    given = tracer && { ...value, helper: keepingLoadsApart(tracer) };
  };
  set(Reflect.get(globalThis, name));
  Object.defineProperty(globalThis, name, { get: () => given, set, configurable: true });
}

function keepingLoadsApart(tracer: Tracer): Tracer {
  const runInChildSpan: Tracer['runInChildSpan'] = (span, work) => {
    const name = typeof span === 'string' ? span : span.name;
    if (name === 'serialize') noteSender(currentLoad());
    const load = name === 'operation' ? currentLoad() : undefined;
    const run = (): unknown => tracer.runInChildSpan(span, work);
    return load ? turnOf(load).then(run) : run();
  };
  return new Proxy(tracer, {
    get(_tracer, name) {
      if (name === 'runInChildSpan') return runInChildSpan;
      const member: unknown = Reflect.get(tracer, name);
      return typeof member === 'function' ? member.bind(tracer) : member;
    },
  });
}

/**
 * Node runs all the ticks and promises that one `setImmediate` starts before it runs the next. The
 * calls of one load share a turn, so Prisma still sends those together.
 */
function turnOf(load: RunningLoad): Promise<void> {
  const turn = turns.get(load) ?? nextTurn().then(() => void turns.delete(load));
  turns.set(load, turn);
  return turn;
}

/**
 * A client extension runs inside the operation. If it waits for something, callers can meet in one
 * tick after all. Prisma serializes an operation just before it collects it, so we see that here.
 */
function noteSender(sender: RunningLoad | undefined): void {
  if (sendersOfTick.size === 0) process.nextTick(() => sendersOfTick.clear());
  if (sendersOfTick.has(sender) || sendersOfTick.add(sender).size === 1) return;
  for (const load of sendersOfTick) {
    if (!load) continue;
    load.privateBecause =
      "Prisma may have sent its query together with another caller's. In each query extension, " +
      'put `await new Promise(setImmediate)` just before `query(args)`';
  }
}
