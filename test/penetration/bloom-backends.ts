import { freshRedis, type TestRedis } from '../support/servers.js';

/** The path of `redisbloom.so`. The tests' servers read no configuration that could load it. */
const MODULE = process.env.TEST_BLOOM_MODULE;

export const bloomModuleConfig = MODULE && `loadmodule ${JSON.stringify(MODULE)}`;

/** Runs `suite` for each back end, and reports the one that this machine lacks as skipped. */
export function describeBackends(suite: (backend, startRedis: () => Promise<TestRedis>) => void) {
  describe('the bitmap filter', () => suite('bitmap', () => freshRedis()));
  (MODULE ? describe : describe.skip)('the redis-bloom filter', () =>
    suite('redis-bloom', () => freshRedis({ config: bloomModuleConfig })),
  );
}
