export class DeadlineError extends Error {
  constructor(what: string, ms: number) {
    super(`${what} took more than ${ms} ms`);
  }
}

/** Stops waiting for `work` after `ms`, which may be `Infinity`. The work itself goes on. */
export function withDeadline<T>(work: Promise<T>, ms: number, what: string): Promise<T> {
  return race(work, ms, (_resolve, reject) => reject(new DeadlineError(what, ms)));
}

/** Like `withDeadline`, but gives `undefined` if the time passes. */
export function ifDoneWithin<T>(work: Promise<T>, ms: number): Promise<T | undefined> {
  return race<T | undefined>(work, ms, (resolve) => resolve(undefined));
}

function race<T>(
  work: Promise<T>,
  ms: number,
  onLate: (resolve: (value: T) => void, reject: (error: Error) => void) => void,
): Promise<T> {
  if (ms === Infinity) return work;
  return new Promise((resolve, reject) => {
    // Node runs timers before it reads sockets. If this process was paused, the reply may already
    // be in the socket. So wait one more turn of the event loop before reporting a timeout.
    const timer = setTimeout(() => setImmediate(() => onLate(resolve, reject)), ms);
    work.then(
      (value) => {
        clearTimeout(timer);
        resolve(value);
      },
      (error: unknown) => {
        clearTimeout(timer);
        reject(error);
      },
    );
  });
}

/** Node would take a delay of `Infinity` for 1 ms. */
export function startTimer(end: () => void, ms: number): NodeJS.Timeout | undefined {
  return ms === Infinity ? undefined : setTimeout(end, ms);
}
