import { promisify } from 'node:util';
import { Cluster, Command, type Redis } from 'ioredis';
import { DeadlineError, withDeadline } from '../../support/deadline.js';
import { Loop } from '../../support/loop.js';
import {
  addressOf,
  clientOptions,
  type Link,
  type LinkListener,
  requireFirstReply,
  retrySoon,
  withServerName,
} from './link.js';
import type { ClusterTopology, RedisCredentials } from './redis.options.js';

const REFRESH_PAUSE_MS = 1000;
const REFRESH_TIMEOUT_MS = 500;

/**
 * A Redis Cluster. Each shard's connection fails and reconnects independently, and commands for a
 * disconnected shard fail at once. A slot's replies can start to come from another server in three
 * ways: a primary's socket opens, a reply redirects, or a refresh changes the slot map. In each
 * case, `listener.interrupted` is called first.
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
      // Do not wait to retry. Callers can continue without Redis, which is quicker than waiting.
      retryDelayOnFailover: 0,
      retryDelayOnClusterDown: 0,
      retryDelayOnTryAgain: 5,
      maxRedirections: 4,
      // Keep the host name, because a TLS certificate names the host and not its IP address.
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

  /** The timeout does not say which shard was silent, so this pings them all. */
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

  /**
   * Runs in the same tick in which the client changes its slot map, so before any command uses the
   * new map.
   */
  private adoptMap(): void {
    const owners = Array.from(this.client.slots, (addresses) => addresses?.[0]);
    if (owners.some((owner, slot) => owner !== this.owners[slot])) {
      this.owners = owners;
      this.changed();
    }
    // Connect now. The client would wait for a shard's first command, and would refuse further
    // commands while it connects.
    for (const node of this.primaries()) {
      if (node.status === 'wait') node.connect().catch(() => undefined);
    }
    this.reportIfConnected();
  }

  /**
   * After a redirection the client updates its slot map by itself. We forget our copy, so that the
   * next refresh counts as a change.
   */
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
    // While it reconnects to the whole Cluster, ioredis 5 may wait for ever for a reconnecting node
    // to close. So we call `connect` ourselves.
    if (status === 'disconnecting' || status === 'close')
      this.client.connect().catch(() => undefined);
    if (status !== 'ready') return;
    await promisify(this.client.refreshSlotsCache.bind(this.client))();
  }

  /**
   * If no primary can be reached, every server may have a new address. Reconnecting looks up the
   * configured host names again.
   */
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
