import { AsyncLocalStorage } from 'node:async_hooks';

/** A shared symbol, because a process can hold two copies of the library. */
const OWN = Symbol.for('breakwater.storage');

/** A storage of Breakwater's own. It holds nothing that could make a value differ by caller. */
export function ownStorage<T>(): AsyncLocalStorage<T> {
  return Object.assign(new AsyncLocalStorage<T>(), { [OWN]: true });
}

export function isOwnStorage(storage: object): boolean {
  return OWN in storage;
}

interface Holder<T> {
  /** Cleared when the work ends, because a timer that the work started can still see the holder. */
  value: T | undefined;
  outer: Holder<T> | undefined;
}

/** A value that some work, and everything that it calls, can see until that work has ended. */
export class Ambient<T> {
  private readonly storage = ownStorage<Holder<T>>();
  private running = 0;

  /** The value of the innermost work that is still running. */
  get current(): T | undefined {
    return stillRunning(this.storage.getStore())?.value;
  }

  /** Like `current`, but it goes on outwards until a value passes the test. */
  find(test: (value: T) => boolean): T | undefined {
    for (let holder = this.storage.getStore(); holder; holder = holder.outer) {
      if (holder.value !== undefined && test(holder.value)) return holder.value;
    }
    return undefined;
  }

  async run<Result>(value: T, work: () => Promise<Result>): Promise<Result> {
    const holder: Holder<T> = { value, outer: this.storage.getStore() };
    this.running++;
    try {
      return await this.storage.run(holder, work);
    } finally {
      holder.value = undefined;
      // Unlink finished holders. If each piece of work starts the next, the chain would keep
      // growing.
      holder.outer = stillRunning(holder.outer);
      // Before Node 24, a storage that is enabled slows down every promise in the process.
      if (--this.running === 0) this.storage.disable();
    }
  }
}

function stillRunning<T>(holder: Holder<T> | undefined): Holder<T> | undefined {
  while (holder && holder.value === undefined) holder = holder.outer;
  return holder;
}
