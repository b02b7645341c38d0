import { BOUND_MS, outboxDrained } from '../support/freshness.js';
import { connect } from '../support/host-database.js';
import { eventually, freshProxy, freshRedis, waitFor } from '../support/index.js';
import { startNotesApp } from '../support/notes-app.js';

/**
 * The notes app, with a link to MySQL of its own, as `proxy`. Unless it is given a Redis, it gets one
 * that no other instance uses. No delete and no message reaches it then: only the log does.
 */
export async function startLoneApp(stores, { redis, charset, ...options } = {}) {
  const proxy = await freshProxy(stores.database.url);
  const dataSource = await connect(proxy.url, { charset });
  redis ??= await freshRedis();
  const app = await startNotesApp({ dataSource, redis }, options);
  /** The note's text, `undefined` if it is absent, and which layer answered. */
  const ask = async (id, readOptions) => {
    const answer = await app.cache.get(String(id), readOptions);
    const text = answer.kind === 'found' ? JSON.parse(answer.body).text : undefined;
    return { text, source: answer.source };
  };
  return {
    ...app,
    proxy,
    redis,
    ask,
    hold: (...ids) =>
      eventually(async () => {
        for (const id of ids) expect((await ask(id)).source).toBe('local');
      }),
    loaded: () =>
      [...new Set(app.probe.loads.flatMap(({ keys }) => keys))].map(Number).sort(byValue),
    /** Until it has read every write so far from the log. */
    async caughtUp() {
      await outboxDrained(stores.database);
      await eventually(() => app.heartbeat.beat());
      await waitFor(() => app.heartbeat.state.trusted);
    },
    /** Promise 4, for a write that has just committed. */
    async showsWithinBound(id, text) {
      const boundPassesAt = performance.now() + BOUND_MS;
      const settled = await waitFor(async () => {
        const isLate = performance.now() > boundPassesAt;
        const answer = await ask(id);
        return answer.source !== 'stale' && (isLate || answer.text === text) && answer;
      });
      expect(settled.text).toBe(text);
    },
  };
}

const byValue = (a, b) => a - b;
