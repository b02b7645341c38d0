import { AsyncLocalStorage } from 'node:async_hooks';

/** A value that some work, and everything that it calls, can see until that work has ended. */
export class Ambient<T> {
  private readonly storage = new AsyncLocalStorage<{ value: T | undefined }>();
  private running = 0;

  get current(): T | undefined {
    return this.storage.getStore()?.value;
  }

  async run<Result>(value: T, work: () => Promise<Result>): Promise<Result> {
    const holder: { value: T | undefined } = { value };
    this.running++;
    try {
      return await this.storage.run(holder, work);
    } finally {
      // A timer that the work started keeps its context, and must not find the value there.
      holder.value = undefined;
      // Before Node 24, a storage that is enabled slows down every promise in the process.
      if (--this.running === 0) this.storage.disable();
    }
  }
}
