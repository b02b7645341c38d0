export class DeadlineError extends Error {
  constructor(what: string, ms: number) {
    super(`${what} took more than ${ms} ms`);
  }
}

/** Stops waiting for `work` after `ms`. The work itself goes on. */
export function withDeadline<T>(work: Promise<T>, ms: number, what: string): Promise<T> {
  return new Promise((resolve, reject) => {
    // Node runs timers before it reads sockets. If this process was paused, the reply may already
    // be in the socket. So wait one more turn of the event loop before reporting a timeout.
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
