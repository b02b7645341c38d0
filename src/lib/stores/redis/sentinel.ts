import { Redis } from 'ioredis';
import { DeadlineError, withDeadline } from '../../support/deadline.js';
import { StateLog } from '../../support/state-log.js';
import { requireFirstReply } from './first-reply.js';
import type { RedisAddress, RedisCredentials } from './redis.options.js';
import { serverOptions } from './server-link.js';
import { withServerName } from './server-name.js';

/** A lasting connection to one Sentinel. While it is broken, questions fail at once. */
export class Sentinel {
  readonly client: Redis;
  private readonly log = new StateLog('Redis');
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
      this.log.working(`${this.title} is back`);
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
    this.log.broken(`${this.title} does not name the primary`, cause);
  }
}
