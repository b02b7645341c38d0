/**
 * The driver's connections on which Breakwater is sending statements of its own, such as the
 * heartbeat or a time limit. `host/hearing.ts` does not listen to them.
 */
export const unheard = new WeakSet<object>();

let isBorrowing = false;

/** `borrow` must ask its pool before it returns. */
export function borrowUnheard<T>(borrow: () => T): T {
  isBorrowing = true;
  try {
    return borrow();
  } finally {
    isBorrowing = false;
  }
}

export function isBorrowingUnheard(): boolean {
  return isBorrowing;
}

/**
 * A method of a connection or a pool, for code that puts its own in front of it. The prototype's
 * method is looked up for each call, because hearing may wrap it later.
 */
export function methodOf<Owner extends object, Name extends keyof Owner>(
  owner: Owner,
  name: Name,
): Owner[Name] {
  if (Object.hasOwn(owner, name)) return owner[name];
  const prototype: Record<Name, (...args: unknown[]) => unknown> = Object.getPrototypeOf(owner);
  return ((...args: unknown[]) => prototype[name].apply(owner, args)) as Owner[Name];
}
