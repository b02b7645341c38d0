import { readFile } from 'node:fs/promises';
import { type Command, ManagedProcess } from '../launcher/managed-process.js';
import { freePort, LOOPBACK } from '../launcher/ports.js';
import { run } from '../launcher/programs.js';
import { breakwaterCommand, type Env } from './breakwater-command.js';
import { HttpClient, type Reply, type RequestHeaders } from './http-client.js';
import type { TcpProxy } from './tcp-proxy.js';
import { waitFor } from './wait.js';

export const API_KEY = 'rig-key-for-loopback-only';

/** What would blur an experiment is off until its `env` says otherwise. */
export const QUIET_ENV: Env = {
  API_KEYS: API_KEY,
  THROTTLE_READ_LIMIT: '1000000000',
  THROTTLE_WRITE_LIMIT: '1000000000',
  // The binlog would repair what a broken write path loses, and audits look like loads.
  BINLOG: 'off',
  AUDIT_PER_SECOND: '0',
};

/** The headers of a strong read, which must show every write that committed before it. */
export const STRONG: RequestHeaders = { 'cache-control': 'no-cache' };

export interface Proxies {
  mysql: TcpProxy;
  redis: TcpProxy;
}

/** One `breakwater serve` in a process of its own. */
export class Instance extends ManagedProcess {
  readonly url: string;
  readonly http: HttpClient;

  private constructor(
    readonly port: number,
    /** Read at each start, so a change applies after a restart. */
    readonly env: Env,
    private readonly ownProxies?: Proxies,
    private readonly script?: string,
  ) {
    super();
    this.url = `http://${LOOPBACK}:${port}`;
    this.http = new HttpClient(this.url, { apiKey: env.API_KEYS?.split(',')[0] });
  }

  /** `script` runs in place of Breakwater: a peer that takes the same variables. */
  static async start(env: Env, proxies?: Proxies, script?: string): Promise<Instance> {
    const instance = new Instance(await freePort(), { ...QUIET_ENV, ...env }, proxies, script);
    await instance.start();
    return instance;
  }

  /** Its own links to the stores. */
  get proxies(): Proxies {
    if (!this.ownProxies) throw new Error('Start the stack with `proxied: true`');
    return this.ownProxies;
  }

  /** `GET /products/:id` */
  read(id: string | number, headers?: RequestHeaders): Promise<Reply> {
    return this.http.get(`/products/${id}`, headers);
  }

  /** `GET /products?ids=…` */
  readMany(ids: (string | number)[], headers?: RequestHeaders): Promise<Reply> {
    return this.http.get(`/products?ids=${ids.join()}`, headers);
  }

  /** `GET /products?category=…`, or any other page or lookup. */
  readList(
    query: Record<string, string | number | undefined>,
    headers?: RequestHeaders,
  ): Promise<Reply> {
    const given = Object.entries(query).filter(([, value]) => value !== undefined);
    const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
    return this.http.get(`/products?${search.toString()}`, headers);
  }

  /** `PATCH /products/:id` */
  patch(id: string | number, fields: object, headers?: RequestHeaders): Promise<Reply> {
    return this.http.send('PATCH', `/products/${id}`, fields, headers);
  }

  /** Waits until a heartbeat lets it trust its caches. It is ready, and answers, before that. */
  async trusted(): Promise<void> {
    await waitFor(async () =>
      (await this.http.get('/health/ready')).text.includes('"cacheTrusted":true'),
    );
  }

  /** `VmHWM` is its peak, which only Linux keeps. Elsewhere both are its size now. */
  async residentBytes(field: 'VmRSS' | 'VmHWM' = 'VmRSS'): Promise<number> {
    const kilobytes =
      process.platform === 'linux'
        ? new RegExp(`${field}:\\s*(\\d+)`).exec(
            await readFile(`/proc/${this.pid}/status`, 'utf8'),
          )?.[1]
        : (await run('ps', ['-o', 'rss=', '-p', String(this.pid)])).stdout;
    return Number(kilobytes) * 1024;
  }

  async stop(): Promise<void> {
    await this.kill();
    this.http.close();
  }

  protected command(): Command {
    const command = breakwaterCommand(['serve'], {
      ...this.env,
      HOST: LOOPBACK,
      PORT: String(this.port),
    });
    return this.script ? { ...command, args: [this.script, 'serve'] } : command;
  }

  protected isReady(): Promise<boolean> {
    return this.http.get('/health/ready').then(
      ({ status }) => status === 200,
      () => false,
    );
  }
}
