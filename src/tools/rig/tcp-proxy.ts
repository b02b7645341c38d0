import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { freePort, LOOPBACK } from '../launcher/ports.js';
import { Hold, type HoldOptions, type Match } from './hold.js';

/** One direction of one connection. `null` in the queue is the sender hanging up. */
class Lane {
  holds: Hold[] = [];
  private readonly queue: { chunk: Buffer | null; dueAt: number }[] = [];
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly to: Socket,
    private readonly isSilent: () => boolean,
  ) {}

  push(chunk: Buffer | null, delayMs = 0): void {
    this.queue.push({ chunk, dueAt: performance.now() + delayMs });
    if (chunk) for (const hold of this.holds) hold.caught();
    this.flush();
  }

  flush(): void {
    clearTimeout(this.timer);
    this.holds = this.holds.filter((hold) => !hold.released);
    if (this.holds.length > 0 || this.isSilent()) return;
    for (let next = this.queue[0]; next; next = this.queue[0]) {
      const waitMs = next.dueAt - performance.now();
      if (waitMs > 0) {
        this.timer = setTimeout(() => this.flush(), waitMs).unref();
        return;
      }
      this.queue.shift();
      if (next.chunk) this.to.write(next.chunk);
      else this.to.destroySoon();
    }
  }
}

interface Link {
  client: Socket;
  server: Socket;
  request: Lane;
  reply: Lane;
  stranded: boolean;
}

/** Stands between a client and a server on loopback, and makes the network misbehave on demand. */
export class TcpProxy {
  /** Added to every reply. */
  delayMs = 0;
  private state: 'open' | 'silent' | 'cut' = 'open';
  private holds: Hold[] = [];
  private readonly links = new Set<Link>();
  private readonly listener = createServer({ noDelay: true, allowHalfOpen: true }, (client) =>
    this.accept(client),
  );

  private constructor(
    readonly port: number,
    private target: URL,
  ) {}

  static async start(targetUrl: string): Promise<TcpProxy> {
    const proxy = new TcpProxy(await freePort(), new URL(targetUrl));
    await once(proxy.listener.listen(proxy.port, LOOPBACK), 'listening');
    return proxy;
  }

  /** The target's URL, through this proxy. */
  get url(): string {
    return Object.assign(new URL(this.target), { port: this.port }).href;
  }

  /** How many connections their clients still have open. */
  get connections(): number {
    return [...this.links].filter(({ client }) => client.readable).length;
  }

  /** A black hole: nothing passes and nothing is reset. As with TCP, it arrives on `restore()`. */
  silence(): void {
    this.state = 'silent';
  }

  /** Today's connections go silent for good while new ones work, as when a firewall forgets them. */
  strand(): void {
    for (const link of this.links) link.stranded = true;
  }

  /** New connections go to another server and today's stay, as when a DNS name moves. */
  leadTo(targetUrl: string): void {
    this.target = new URL(targetUrl);
  }

  /** Ends every connection, losing what was held, and ends new ones until `restore()`. */
  cut(): void {
    this.state = 'cut';
    for (const { client, server } of this.links) {
      client.destroy();
      server.destroy();
    }
  }

  restore(): void {
    this.state = 'open';
    this.flush();
  }

  /** Keeps the next matching request from the server. */
  holdRequest(match: Match, options: HoldOptions = {}): Hold {
    return this.hold('request', match, options);
  }

  /** Lets the next matching request through, and keeps its reply from the client. */
  holdReply(match: Match, options: HoldOptions = {}): Hold {
    return this.hold('reply', match, options);
  }

  async stop(): Promise<void> {
    this.cut();
    await new Promise((resolve) => this.listener.close(resolve));
  }

  private hold(direction: Hold['direction'], match: Match, options: HoldOptions): Hold {
    const hold = new Hold(direction, match, options, () => this.flush());
    this.holds.push(hold);
    return hold;
  }

  private flush(): void {
    this.holds = this.holds.filter((hold) => !hold.released);
    for (const { request, reply } of this.links) {
      request.flush();
      reply.flush();
    }
  }

  private accept(client: Socket): void {
    if (this.state === 'cut') return void client.resetAndDestroy();
    const port = Number(this.target.port);
    const server = connect({ host: LOOPBACK, port, noDelay: true, allowHalfOpen: true });
    const isSilent = (): boolean => this.state === 'silent' || link.stranded;
    const request = new Lane(server, isSilent);
    const reply = new Lane(client, isSilent);
    const link: Link = { client, server, request, reply, stranded: false };
    this.links.add(link);

    client.on('data', (chunk) => {
      for (const hold of this.holds) {
        if (hold.takes(chunk.toString('latin1'), link)) link[hold.direction].holds.push(hold);
      }
      request.push(chunk);
    });
    server.on('data', (chunk) => reply.push(chunk, this.delayMs));
    for (const [socket, lane] of [
      [client, request],
      [server, reply],
    ] as const) {
      // A socket that we have closed ourselves gets no `end`, but its peer waits for one.
      for (const event of ['end', 'error', 'close']) socket.on(event, () => lane.push(null));
      socket.on('close', () => client.closed && server.closed && this.links.delete(link));
    }
  }
}
