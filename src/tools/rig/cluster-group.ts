import { freePort } from '../launcher/ports.js';
import type { RedisServer, RedisServerOptions } from '../launcher/redis-server.js';
import type { Env } from './breakwater-command.js';
import { addressList, RedisGroup } from './redis-group.js';
import { waitFor } from './wait.js';

const SLOTS = 16_384;
const SHARDS = 3;
const PATIENCE = { timeoutMs: 60_000, intervalMs: 100 };

export interface ClusterOptions extends RedisServerOptions {
  /** Gives each shard a replica, which replaces a primary that is silent for two seconds. */
  replicas?: boolean;
}

type SlotRange = [first: number, last: number, primary: [host: string, port: number]];

/** A Redis Cluster of three shards. `servers` starts with the first primaries, then their replicas. */
export class ClusterGroup extends RedisGroup {
  static start({ replicas, ...options }: ClusterOptions = {}): Promise<ClusterGroup> {
    const group = new ClusterGroup(options);
    return group.form(async () => {
      while (group.servers.length < SHARDS * (replicas ? 2 : 1)) await group.addNode();
      await group.settled();
      for (const replica of group.servers.slice(SHARDS)) await group.follow(replica);
    });
  }

  get env(): Env {
    return { REDIS_CLUSTER_NODES: addressList(this.servers) };
  }

  slotOf(key: string): Promise<number> {
    return this.servers.find(({ running }) => running)!.call<number>('CLUSTER', 'KEYSLOT', key);
  }

  /** The primary of a slot, in the view of `witness`. */
  async ownerOf(slot: number, witness = this.servers[0]!): Promise<RedisServer> {
    const ranges = await witness.call<SlotRange[]>('CLUSTER', 'SLOTS');
    const [, , [, port]] = ranges.find(([first, last]) => first <= slot && slot <= last)!;
    return this.servers.find((server) => server.port === port)!;
  }

  /** The other server of the same shard. */
  partnerOf(server: RedisServer): RedisServer {
    return this.servers[(this.servers.indexOf(server) + SHARDS) % (2 * SHARDS)]!;
  }

  /** Reshards as `redis-cli` does. `midway` runs with the keys moved, when clients are told ASK. */
  async moveSlot(slot: number, to: RedisServer, midway?: () => Promise<void>): Promise<void> {
    const from = await this.ownerOf(slot, to);
    const [fromId, toId] = [await from.call('CLUSTER', 'MYID'), await to.call('CLUSTER', 'MYID')];
    await to.call('CLUSTER', 'SETSLOT', slot, 'IMPORTING', fromId);
    await from.call('CLUSTER', 'SETSLOT', slot, 'MIGRATING', toId);
    const keys = await from.call<string[]>('CLUSTER', 'GETKEYSINSLOT', slot, 100_000);
    if (keys.length > 0) await from.call('MIGRATE', to.host, to.port, '', 0, 5000, 'KEYS', ...keys);
    await midway?.();
    for (const server of [to, from]) await server.call('CLUSTER', 'SETSLOT', slot, 'NODE', toId);
  }

  /** Waits until every server knows all the others, and finds every slot served. */
  async settled(): Promise<void> {
    for (const server of this.servers) {
      await waitFor(async () => {
        const nodes = (await server.call('CLUSTER', 'NODES')).trim().split('\n');
        const healthy = nodes.filter((line) => !/handshake|fail/.test(line));
        const info = await server.call('CLUSTER', 'INFO');
        return healthy.length === this.servers.length && info.includes('cluster_state:ok');
      }, PATIENCE);
    }
  }

  private async addNode(): Promise<void> {
    const busPort = await freePort();
    const others = [...this.servers];
    const node = await this.addServer([
      'cluster-enabled yes',
      `cluster-port ${busPort}`,
      'cluster-node-timeout 2000',
      'cluster-allow-replica-migration no',
    ]);
    const index = others.length;
    await node.call('CLUSTER', 'SET-CONFIG-EPOCH', index + 1);
    if (index < SHARDS) {
      const start = (shard: number): number => Math.floor((shard * SLOTS) / SHARDS);
      await node.call('CLUSTER', 'ADDSLOTSRANGE', start(index), start(index + 1) - 1);
    }
    for (const other of others) await other.call('CLUSTER', 'MEET', node.host, node.port, busPort);
  }

  private async follow(replica: RedisServer): Promise<void> {
    const primary = this.partnerOf(replica);
    await replica.call('CLUSTER', 'REPLICATE', await primary.call('CLUSTER', 'MYID'));
    await this.caughtUp(replica, primary);
  }
}
