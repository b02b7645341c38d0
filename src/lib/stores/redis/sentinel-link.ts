import { Redis } from 'ioredis';
import { DeadlineError, withDeadline } from '../../support/deadline.js';
import { Loop } from '../../support/loop.js';
import { StateLog } from '../../support/logs.js';
import { type LinkListener, requireFirstReply, withServerName } from './link.js';
import type { RedisAddress, RedisCredentials, SentinelTopology } from './redis.options.js';
import { ServerLink, serverOptions } from './server-link.js';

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

/** A lasting connection to one Sentinel. While it is broken, questions fail at once. */
class Sentinel {
  readonly client: Redis;
  private readonly logger = new StateLog('Redis');
  private readonly title: string;

  constructor(
    address: RedisAddress,
    credentials: RedisCredentials,
    private readonly timeoutMs: number,
  ) {
    this.title = `Sentinel ${address.host}:${address.port}`;
    const tls = withServerName(credentials.tls, address.host);
    this.client = new Redis({ ...serverOptions(credentials, timeoutMs), ...address, tls });
    requireFirstReply(this.client);
    this.client.on('error', (error: Error) => this.failed(error));
  }

  /**
   * The primary's address, or undefined if the Sentinel does not answer or knows no such primary.
   */
  async primary(name: string): Promise<RedisAddress | undefined> {
    if (this.client.status !== 'ready') return undefined;
    try {
      const question = this.client.call('SENTINEL', 'GET-MASTER-ADDR-BY-NAME', name);
      const reply = (await withDeadline(question, this.timeoutMs, 'it')) as string[] | null;
      if (!reply) throw new Error(`it knows no primary named "${name}"`);
      this.logger.working(`${this.title} is back`);
      return { host: reply[0]!, port: Number(reply[1]) };
    } catch (error) {
      this.failed(error);
      if (error instanceof DeadlineError) this.client.stream.destroy();
      return undefined;
    }
  }

  close(): void {
    this.client.removeAllListeners('error').on('error', () => undefined);
    this.client.disconnect();
  }

  private failed(cause: unknown): void {
    this.logger.broken(`${this.title} does not name the primary`, cause);
  }
}
