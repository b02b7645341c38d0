import { TestEnvironment } from 'jest-environment-node';

/** Adds `atEndOfFile`, which unlike `afterAll` may be called from inside a test or a hook. */
export default class extends TestEnvironment {
  #cleanups = [];

  async setup() {
    await super.setup();
    this.global.atEndOfFile = (cleanup) => this.#cleanups.push(cleanup);
  }

  async handleTestEvent({ name }, { unhandledErrors }) {
    if (name !== 'run_finish') return;
    for (const cleanup of this.#cleanups.toReversed()) {
      try {
        await cleanup();
      } catch (error) {
        unhandledErrors.push(error);
      }
    }
  }
}
