import { eventually } from '../support/index.js';
import { composeContainers } from './compose-containers.js';

// Only Linux answers on every address of 127.0.0.0/8.
const describeOnLinux = process.platform === 'linux' ? describe : describe.skip;

describeOnLinux('the commands of the Sentinel compose stack', () => {
  let redis, replica, sentinels;

  const until = (check) => eventually(check, { timeoutMs: 50_000, intervalMs: 200 });

  /** In the order that `depends_on` gives. */
  async function up() {
    await redis.start();
    await redis.call('CONFIG', 'SET', 'repl-diskless-sync-delay', 0);
    await replica.start();
    await until(async () => expect(await replica.call('ROLE')).toContain('connected'));
    for (const sentinel of sentinels) await sentinel.start();
  }

  /** A Sentinel that still counted the others' old selves would need more votes than there are. */
  const allAgreeOn = (primary) =>
    until(async () => {
      for (const sentinel of sentinels) {
        expect((await sentinel.call('INFO', 'sentinel')).at(-1)).toContain(
          `status=ok,address=${primary.address}:${primary.port}`,
        );
        expect(await sentinel.call('SENTINEL', 'CKQUORUM', 'breakwater')).toEqual([
          expect.stringContaining('OK 3 usable'),
        ]);
        expect((await sentinel.call('INFO', 'sentinel')).at(-1)).toContain('sentinels=3');
      }
    });

  beforeAll(async () => {
    ({ redis, replica, sentinels } = await composeContainers());
    await up();
    await allAgreeOn(redis);
  });

  test('come back when every container starts with another address, and can fail over', async () => {
    await Promise.all([redis, replica, ...sentinels].map((container) => container.stop()));
    await up();
    await allAgreeOn(redis);

    await redis.stop();
    await allAgreeOn(replica);
  });

  test('let one Sentinel start again after a failover, with the old primary gone or back', async () => {
    await sentinels[0].stop();
    await sentinels[0].start();
    await allAgreeOn(replica);

    await redis.start();
    await sentinels[1].stop();
    await sentinels[1].start();
    await allAgreeOn(replica);
  });
});
