import { Redis } from 'ioredis';
import { atEndOfFile, eventually, startStack, waitFor } from '../support/index.js';

/** The filter of 100,000 rows is built through the gate, which on a busy machine is slow. */
const TIME_FOR_A_REBUILD = { timeoutMs: 100_000 };

/** Three instances that follow the binlog of a MySQL of their own, and ways to question them. */
export async function startFleet(options = {}) {
  const env = { BINLOG: 'on', CACHE_LOCAL_TTL_MS: '300000', ...options.env };
  const stack = await startStack({ instances: 3, privateMysql: true, ...options, env });
  const redis = new Redis(stack.redis.url);
  atEndOfFile(() => redis.disconnect());
  const sql = (text, parameters) => stack.database.query(text, parameters);

  const everywhere = (check, instances = stack.instances, patience) =>
    Promise.all(instances.map((instance) => eventually(() => check(instance), patience)));

  let missingId = 900_000_000;
  const filterRejects = (instances) =>
    everywhere(
      async (instance) => {
        expect((await instance.read(missingId++)).detail).toBe('bloom');
      },
      instances,
      TIME_FOR_A_REBUILD,
    );

  const lastElected = ({ logs }) =>
    Math.max(
      0,
      ...logs
        .split('\n')
        .filter((line) => line.includes('Following the binlog from'))
        .map((line) => new Date(JSON.parse(line).timestamp).getTime()),
    );

  return {
    stack,
    redis,
    sql,
    everywhere,
    filterRejects,
    rename: (id, name) => sql('UPDATE products SET name = ? WHERE id = ?', [name, id]),
    /** The position of the last row in the log that outdated every product. */
    lastGap: async () =>
      (await sql(`SELECT MAX(position) AS at FROM breakwater_log WHERE tags LIKE '%"product"%'`))[0]
        .at,
    epoch: async () => (await sql('SELECT token FROM breakwater_epoch'))[0].token,
    saved: async () => (await sql('SELECT file, position FROM breakwater_binlog'))[0],
    leader: () => stack.instances.toSorted((a, b) => lastElected(b) - lastElected(a))[0],

    /** Caches a product on every instance, with no second delete still to come. */
    async cache(id, instances) {
      await filterRejects(instances);
      await waitFor(async () => (await sql('SELECT 1 FROM breakwater_outbox')).length === 0);
      await everywhere(async (instance) => {
        expect((await instance.read(id)).detail).toBe('local');
      }, instances);
    },

    /** Waits for less long than any copy lives, so that only an invalidation can pass it. */
    shows: (id, name, instances) =>
      everywhere(async (instance) => {
        const reply = await instance.read(id);
        expect(reply.status === 404 ? null : reply.json().name).toBe(name);
      }, instances),
  };
}
