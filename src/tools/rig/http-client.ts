import { Agent, type IncomingHttpHeaders, request } from 'node:http';

export type RequestHeaders = Record<string, string>;

export class Reply {
  constructor(
    readonly status: number,
    readonly headers: IncomingHttpHeaders,
    private readonly chunks: Buffer[],
  ) {}

  get text(): string {
    return Buffer.concat(this.chunks).toString();
  }

  json<Body = Record<string, unknown>>(): Body {
    return JSON.parse(this.text) as Body;
  }

  /** Who answered, by `Cache-Status`: local, redis, origin, bloom, absent or stale. */
  get detail(): string | undefined {
    return /detail=(\w+)/.exec(String(this.headers['cache-status']))?.[1];
  }
}

export interface HttpClientOptions {
  /** Goes with `send`, and not with `get`, since reads are public. */
  apiKey?: string;
  timeoutMs?: number;
}

/** Keeps its connections, and costs a fraction of `fetch`, which would be a load's bottleneck. */
export class HttpClient {
  // Below a server's keep-alive time, so that we never send on a socket that it is closing.
  private readonly agent = new Agent({ keepAlive: true, maxSockets: 512, timeout: 4000 });
  private readonly origin: URL;

  constructor(
    url: string,
    private readonly options: HttpClientOptions = {},
  ) {
    this.origin = new URL(url);
  }

  get(path: string, headers: RequestHeaders = {}): Promise<Reply> {
    return this.exchange('GET', path, headers);
  }

  /** Sends `body` as JSON, with the API key. */
  send(method: string, path: string, body?: unknown, headers?: RequestHeaders): Promise<Reply> {
    const { apiKey } = this.options;
    const all = {
      ...(apiKey && { authorization: `Bearer ${apiKey}` }),
      ...(body !== undefined && { 'content-type': 'application/json' }),
      ...headers,
    };
    return this.exchange(method, path, all, JSON.stringify(body));
  }

  close(): void {
    this.agent.destroy();
  }

  private exchange(
    method: string,
    path: string,
    headers: RequestHeaders,
    body?: string,
  ): Promise<Reply> {
    const { hostname: host, port } = this.origin;
    const timeout = this.options.timeoutMs ?? 30_000;
    return new Promise((resolve, reject) => {
      const outgoing = request({ agent: this.agent, host, port, method, path, headers, timeout });
      outgoing.on('response', (incoming) => {
        const chunks: Buffer[] = [];
        incoming.on('data', (chunk: Buffer) => chunks.push(chunk)).on('error', reject);
        incoming.on('end', () =>
          resolve(new Reply(incoming.statusCode!, incoming.headers, chunks)),
        );
      });
      outgoing.on('timeout', () => outgoing.destroy(new Error(`${method} ${path} timed out`)));
      outgoing.on('error', reject).end(body);
    });
  }
}
