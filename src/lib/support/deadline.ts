export class DeadlineError extends Error {
  constructor(what: string, ms: number) {
    super(`${what} took more than ${ms} ms`);
  }
}

/** Stops waiting for `work` after `ms`. The work itself goes on. */
export function withDeadline<T>(work: Promise<T>, ms: number, what: string): Promise<T> {
  return new Promise((resolve, reject) => {
    // Timers run before sockets are read. After a pause of our own, the reply may be waiting
    // there, so give it one turn of the event loop before blaming the other side.
    const timer = setTimeout(() => setImmediate(() => reject(new DeadlineError(what, ms))), ms);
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
