import { Redis } from 'ioredis';
import { Loop } from '../../support/loop.js';
import type { LinkListener } from './link.js';
import type { RedisAddress, RedisCredentials, SentinelTopology } from './redis.options.js';
import { Sentinel } from './sentinel.js';
import { ServerLink, serverOptions } from './server-link.js';
import { withServerName } from './server-name.js';

const POLL_PAUSE_MS = 250;

/**
 * Connects to the primary that most Sentinels name. ioredis's own Sentinel mode believes the first
 * Sentinel that answers, and then waits for a failover announcement. A client that misses the
 * announcement stays on the old primary for as long as that accepts writes. So this link polls all
 * the Sentinels instead.
 */
export class SentinelLink extends ServerLink {
  private readonly tls: RedisCredentials['tls'];
  private readonly name: string;
  private readonly sentinels: Sentinel[];
  private readonly loop = new Loop(
    POLL_PAUSE_MS,
    () => this.follow(),
    (error) => this.listener.failed(error as Error),
  );

  constructor(
    options: SentinelTopology & RedisCredentials,
    timeoutMs: number,
    listener: LinkListener,
  ) {
    super(
      new Redis({ ...serverOptions(options, timeoutMs), lazyConnect: true }),
      timeoutMs,
      listener,
    );
    this.tls = options.tls;
    this.name = options.name;
    this.sentinels = options.sentinels.map(
      (address) => new Sentinel(address, options.sentinelCredentials ?? {}, timeoutMs),
    );
    for (const { client } of this.sentinels) client.once('ready', () => void this.follow());
    void this.loop.start();
  }

  override async close(): Promise<void> {
    await this.loop.stop();
    for (const sentinel of this.sentinels) sentinel.close();
    await super.close();
  }

  private async follow(): Promise<void> {
    const answers = await Promise.all(this.sentinels.map((one) => one.primary(this.name)));
    const named = answers.filter((answer) => answer !== undefined);
    const votesFor = (one: RedisAddress): number =>
      named.filter((other) => same(one, other)).length;
    const [leader] = named.toSorted((a, b) => votesFor(b) - votesFor(a));
    if (!leader) return;
    if (this.client.status !== 'wait' && same(leader, this.client.options)) return;

    const isMajority = votesFor(leader) > this.sentinels.length / 2;
    // A minority of Sentinels may be cut off together with the old primary. So we follow a minority
    // only while we have no connection at all.
    if (isMajority || !this.connected) this.moveTo(leader);
  }

  private moveTo(address: RedisAddress): void {
    // The client reads these each time that it connects.
    Object.assign(this.client.options, address, { tls: withServerName(this.tls, address.host) });
    if (this.client.status === 'wait') this.client.connect().catch(() => undefined);
    else this.client.stream?.destroy();
  }
}

function same(one: RedisAddress, other: Partial<RedisAddress>): boolean {
  return one.host === other.host && one.port === other.port;
}
