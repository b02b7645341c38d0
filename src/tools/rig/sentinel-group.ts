import type { RedisServer, RedisServerOptions } from '../launcher/redis-server.js';
import type { Env } from './breakwater-command.js';
import { addressList, PEER, RedisGroup } from './redis-group.js';
import { eventually, waitFor } from './wait.js';

const SENTINELS = 3;
const QUORUM = 2;
/** Sentinels ping once a second, and greet each other every two. */
const PATIENCE = { timeoutMs: 60_000, intervalMs: 100 };

/** A primary, a replica and three Sentinels. They replace a primary that is silent for a second. */
export class SentinelGroup extends RedisGroup {
  readonly name = 'breakwater';
  readonly sentinels: RedisServer[] = [];

  static start(options: RedisServerOptions = {}): Promise<SentinelGroup> {
    const group = new SentinelGroup(options);
    return group.form(async () => {
      const primary = await group.addServer([]);
      const replica = await group.addServer([`replicaof ${primary.host} ${primary.port}`]);
      // A Sentinel that finds no replica at first looks again only after ten seconds.
      await group.caughtUp(replica, primary);
      while (group.sentinels.length < SENTINELS) await group.addSentinel(primary);
      await group.settled();
    });
  }

  get env(): Env {
    return { REDIS_SENTINELS: addressList(this.sentinels), REDIS_SENTINEL_NAME: this.name };
  }

  /** The server that every running Sentinel names. It may be dead, if they have not noticed. */
  primary(): Promise<RedisServer> {
    return waitFor(async () => {
      const answers = await this.askAll<string[]>('GET-MASTER-ADDR-BY-NAME');
      return this.servers.find(({ port }) => answers.every(([, named]) => Number(named) === port));
    }, PATIENCE);
  }

  async replica(): Promise<RedisServer> {
    const primary = await this.primary();
    return this.servers.find((server) => server !== primary)!;
  }

  /** Waits for the Sentinels to replace a primary that was frozen, killed or isolated. */
  async replaced(old: RedisServer): Promise<RedisServer> {
    await waitFor(async () => (await this.primary()) !== old, PATIENCE);
    return this.primary();
  }

  /** A planned failover. The old primary takes writes for some seconds more, until it is demoted. */
  async failover(): Promise<RedisServer> {
    const old = await this.primary();
    await eventually(() => this.sentinels[0]!.call('SENTINEL', 'FAILOVER', this.name), PATIENCE);
    return this.replaced(old);
  }

  /** Waits until another failover is possible. Both servers must be running. */
  async settled(): Promise<void> {
    await eventually(
      async () => this.caughtUp(await this.replica(), await this.primary()),
      PATIENCE,
    );
    await waitFor(async () => {
      const primaries = await this.askAll<string[]>('MASTER');
      const replicas = await this.askAll<string[][]>('REPLICAS');
      return (
        primaries.every((view) => field(view, 'flags') === 'master') &&
        primaries.every((view) => Number(field(view, 'num-other-sentinels')) === SENTINELS - 1) &&
        replicas.every(([view]) => view && field(view, 'flags') === 'slave')
      );
    }, PATIENCE);
  }

  private askAll<Reply>(question: string): Promise<Reply[]> {
    const running = this.sentinels.filter((sentinel) => sentinel.running);
    return Promise.all(running.map((one) => one.call<Reply>('SENTINEL', question, this.name)));
  }

  private async addSentinel({ host, port }: RedisServer): Promise<void> {
    const config = [
      `sentinel monitor ${this.name} ${host} ${port} ${QUORUM}`,
      `sentinel auth-user ${this.name} ${PEER}`,
      `sentinel auth-pass ${this.name} ${JSON.stringify(this.peerPassword)}`,
      `sentinel down-after-milliseconds ${this.name} 1000`,
      // After a split vote, the next one waits twice this long.
      `sentinel failover-timeout ${this.name} 3000`,
    ].join('\n');
    const access = { ...this.options.access, users: [] };
    this.sentinels.push(await this.launch({ config, access, args: ['--sentinel'] }));
  }
}

function field(pairs: string[], name: string): string | undefined {
  return pairs[pairs.indexOf(name) + 1];
}
