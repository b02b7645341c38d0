import { promisify } from 'node:util';
import { Cluster, Command, type Redis } from 'ioredis';
import { DeadlineError, withDeadline } from '../support/deadline.js';
import { Loop } from '../support/loop.js';
import { requireFirstReply } from './first-reply.js';
import { addressOf, clientOptions, type Link, type LinkListener, retrySoon } from './link.js';
import type { ClusterTopology, RedisCredentials } from './redis.options.js';
import { withServerName } from './server-name.js';

const REFRESH_PAUSE_MS = 1000;
const REFRESH_TIMEOUT_MS = 500;

/**
 * A Redis Cluster. Each shard's connection breaks and mends by itself, and commands for a broken
 * one fail at once. There are three ways for a slot's replies to start coming from another server,
 * and each one interrupts first: a primary's socket opens, a reply redirects, or a refresh changes
 * the map.
 */
export class ClusterLink implements Link {
  readonly client: Cluster;
  /** The primary of each slot, as of the last refresh. */
  private owners: (string | undefined)[] = [];
  private probing = false;
  private wasConnected = false;
  private readonly loop = new Loop(
    REFRESH_PAUSE_MS,
    () => this.refresh(),
    () => this.startOverIfLost(),
  );

  constructor(
    options: ClusterTopology & RedisCredentials,
    private readonly timeoutMs: number,
    private readonly listener: LinkListener,
  ) {
    this.client = new Cluster(options.cluster, {
      redisOptions: {
        ...clientOptions(options, timeoutMs),
        // The one hook that sees a redirection before the client follows it.
        reconnectOnError: ({ message }) => {
          if (/^(MOVED|ASK) /.test(message)) this.redirected();
          return false;
        },
      },
      enableOfflineQueue: false,
      enableReadyCheck: false,
      clusterRetryStrategy: retrySoon,
      slotsRefreshTimeout: Math.max(REFRESH_TIMEOUT_MS, timeoutMs),
      // Callers have a way to go on without Redis, which is quicker than waiting for it.
      retryDelayOnFailover: 0,
      retryDelayOnClusterDown: 0,
      retryDelayOnTryAgain: 5,
      maxRedirections: 4,
      // A certificate names the host, and not its address.
      dnsLookup: (host, callback) => callback(null, host),
    });
    this.client.on('+node', (node: Redis) => {
      // The node has not connected yet, and every copy of it takes these options.
      node.options.tls = withServerName(options.tls, node.options.host);
      // Early versions of ioredis 5 have no `clusterNodeRetryStrategy`, and never reconnect a node.
      node.options.retryStrategy = retrySoon;
      requireFirstReply(node);
      this.watch(node);
    });
    this.client.on('refresh', () => this.adoptMap());
    this.client.on('error', (error: Error & { lastNodeError?: Error }) =>
      listener.failed(error.lastNodeError ?? error),
    );
    void this.loop.start();
  }

  get connected(): boolean {
    const primaries = this.primaries();
    return primaries.length > 0 && primaries.every(isReady);
  }

  primaries(): Redis[] {
    return this.client.nodes('master');
  }

  primaryOf(channel: string): Redis {
    const slot = new Command('ssubscribe', [channel]).getSlot()!;
    const address = this.client.slots[slot]?.[0];
    const owner = this.primaries().find((node) => addressOf(node) === address);
    if (!owner) throw new Error(`no primary serves slot ${slot}`);
    return owner;
  }

  /** The error does not say which shard was silent, so ask them all. */
  timedOut(): void {
    if (this.probing) return;
    this.probing = true;
    const probes = this.primaries()
      .filter(isReady)
      .map((node) => this.dropIfSilent(node));
    void Promise.all(probes).then(() => (this.probing = false));
  }

  async close(): Promise<void> {
    // Not awaited: a refresh may be waiting for a frozen server, and it ends by itself.
    void this.loop.stop();
    this.client.disconnect();
  }

  private watch(node: Redis): void {
    const isPrimary = (): boolean => this.primaries().includes(node);
    node.on('connect', () => isPrimary() && this.changed());
    // Early versions of ioredis 5 would keep a broken shard's commands waiting for its return.
    node.once('close', () => (node.options.enableOfflineQueue = false));
    node.on('ready', () => this.reportIfConnected());
    node.on('close', () => isPrimary() && this.listener.interrupted());
    node.on('error', (error: Error) => isPrimary() && this.listener.failed(error));
  }

  /** Runs in the same tick as the client's change of map, so before any command follows it. */
  private adoptMap(): void {
    const owners = Array.from(this.client.slots, (addresses) => addresses?.[0]);
    if (owners.some((owner, slot) => owner !== this.owners[slot])) {
      this.owners = owners;
      this.changed();
    }
    // The client would connect at a shard's first command, and refuse the others meanwhile.
    for (const node of this.primaries()) {
      if (node.status === 'wait') node.connect().catch(() => undefined);
    }
    this.reportIfConnected();
  }

  /** The client mends its map by itself, so whatever the next refresh finds may be a change. */
  private redirected(): void {
    this.owners = [];
    this.changed();
  }

  private changed(): void {
    if (this.wasConnected) this.listener.interrupted();
  }

  private reportIfConnected(): void {
    if (!this.connected) return;
    this.wasConnected = true;
    this.listener.connected();
  }

  private async refresh(): Promise<void> {
    const { status } = this.client;
    // While it starts over, ioredis 5 may wait for ever for the end of a node that was reconnecting.
    if (status === 'disconnecting' || status === 'close')
      this.client.connect().catch(() => undefined);
    if (status !== 'ready') return;
    await promisify(this.client.refreshSlotsCache.bind(this.client))();
  }

  /** Every server may have a new address, which only the configured names lead to. */
  private startOverIfLost(): void {
    if (this.client.status !== 'ready' || this.primaries().some(isReady)) return;
    this.client.disconnect(true);
  }

  private async dropIfSilent(node: Redis): Promise<void> {
    try {
      await withDeadline(node.ping(), this.timeoutMs, `Shard ${addressOf(node)}`);
    } catch (error) {
      if (!(error instanceof DeadlineError)) return;
      this.listener.failed(error);
      node.stream.destroy();
    }
  }
}

function isReady(node: Redis): boolean {
  return node.status === 'ready';
}
