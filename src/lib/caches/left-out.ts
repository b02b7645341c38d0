import { stringify } from 'devalue';

/**
 * The arguments that a `key` function has left out of its key, and that may hold rows. Such a row
 * was read before the call, so a write can fall in between:
 *
 *     job:    read article v1 ............ render(article), stored under its id
 *     writer:                 commit v2
 *
 * In a request, the entry's stamp is as old as the request, so the check finds that write. Outside
 * one, nothing says how old the row is.
 */
export function leftOutOf(key: unknown, args: readonly unknown[]): unknown[] {
  const inKey = new Set([key]);
  // A Set's iterator also visits what is added on the way.
  for (const part of inKey) {
    if (typeof part === 'object' && part) for (const inner of Object.values(part)) inKey.add(inner);
  }
  return args.filter((arg) => mayHoldRows(arg) && !inKey.has(arg));
}

/** False if it holds an instance of a class of the app's, such as an entity. */
export function isPlainData(value: unknown): boolean {
  try {
    stringify(value);
    return true;
  } catch {
    return false;
  }
}

function mayHoldRows(arg: unknown): boolean {
  return (
    typeof arg === 'object' && arg !== null && !(arg instanceof Date) && !isTransportContext(arg)
  );
}

/** What `@Ctx()` gives a message handler. The library does not depend on @nestjs/microservices. */
function isTransportContext(arg: unknown): boolean {
  for (let next = Object.getPrototypeOf(arg); next; next = Object.getPrototypeOf(next)) {
    if (next.constructor?.name === 'BaseRpcContext') return true;
  }
  return false;
}
