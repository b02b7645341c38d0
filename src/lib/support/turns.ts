/** Runs pieces of work one after another, whether they succeed or fail. */
export class Turns {
  private last: Promise<unknown> = Promise.resolve();

  take<T>(work: () => Promise<T>): Promise<T> {
    const result = this.last.then(work);
    this.last = result.catch(() => undefined);
    return result;
  }

  /** Also waits for the work that is added in the meantime. */
  async allDone(): Promise<void> {
    for (let last; last !== this.last;) await (last = this.last);
  }
}
