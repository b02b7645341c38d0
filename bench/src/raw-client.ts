import { connect, type Socket } from 'node:net';
import { closedLoop, type Instance, type RequestHeaders } from './breakwater.js';

export interface Request {
  method: string;
  path: string;
  headers?: RequestHeaders;
  body?: string;
}

export interface Answer {
  status: number;
  /** From `Cache-Status`. */
  detail?: string;
  bodyBytes: number;
}

const TIMEOUT_MS = 30_000;
/** Every connection reads into this one buffer, and no body is kept. */
const SCRATCH = Buffer.alloc(256 * 1024);

/**
 * An HTTP client that costs far less than Node's, so that it leaves the cores to the server. A request
 * never waits for another one: if every connection is busy, it opens a new one.
 */
export class RawClient {
  private readonly all: Connection[] = [];
  private readonly idle: Connection[] = [];

  constructor(private readonly instance: Instance) {}

  /** Opens connections ahead of a load, as a proxy keeps them. An answer shows that each was accepted. */
  async open(count: number): Promise<void> {
    const send = (): Promise<Answer> =>
      this.sendOn(this.connect(), { method: 'GET', path: '/health/live' });
    await closedLoop({ concurrency: 32, count, send });
  }

  send(request: Request): Promise<Answer> {
    return this.sendOn(this.idle.pop() ?? this.connect(), request);
  }

  close(): void {
    for (const { socket } of this.all) socket.destroy();
  }

  private connect(): Connection {
    const connection = new Connection(new URL(this.instance.url));
    this.all.push(connection);
    return connection;
  }

  private async sendOn(connection: Connection, request: Request): Promise<Answer> {
    const answer = await connection.send(request);
    this.idle.push(connection);
    return answer;
  }
}

/** Has one request in flight at most. It relies on `Content-Length`, which every contender sends. */
class Connection {
  readonly socket: Socket;
  private waiting?: { resolve(answer: Answer): void; reject(error: Error): void };
  private head = '';
  private answer?: Answer;
  private bytesLeft = 0;

  constructor(private readonly url: URL) {
    const callback = (bytes: number): boolean => {
      this.read(SCRATCH.subarray(0, bytes));
      return true;
    };
    const address = { host: url.hostname, port: Number(url.port) };
    this.socket = connect({ ...address, noDelay: true, onread: { buffer: SCRATCH, callback } })
      .setTimeout(TIMEOUT_MS, () => this.waiting && this.socket.destroy())
      .on('error', (error) => this.waiting?.reject(error))
      .on('close', () => this.waiting?.reject(new Error('The connection was closed')));
  }

  send({ method, path, headers = {}, body = '' }: Request): Promise<Answer> {
    let text = `${method} ${path} HTTP/1.1\r\nhost: ${this.url.host}\r\n`;
    for (const [name, value] of Object.entries(headers)) text += `${name}: ${value}\r\n`;
    if (body) text += `content-length: ${Buffer.byteLength(body)}\r\n`;
    return new Promise((resolve, reject) => {
      this.waiting = { resolve, reject };
      this.socket.write(`${text}\r\n${body}`, (error) => error && reject(error));
    });
  }

  private read(chunk: Buffer): void {
    this.bytesLeft -= chunk.length;
    this.answer ??= this.readHead(chunk);
    if (!this.answer || this.bytesLeft > 0) return;
    this.waiting?.resolve(this.answer);
    this.waiting = this.answer = undefined;
    this.head = '';
  }

  /** Gives nothing until the whole head has arrived. */
  private readHead(chunk: Buffer): Answer | undefined {
    // No contender's head is longer than this, and the rest of a large chunk is body.
    this.head += chunk.toString('latin1', 0, 2048);
    const end = this.head.indexOf('\r\n\r\n');
    if (end === -1) return undefined;
    const head = this.head.slice(0, end);
    const bodyBytes = Number(/content-length: (\d+)/i.exec(head)?.[1] ?? 0);
    this.bytesLeft += end + 4 + bodyBytes;
    return { status: Number(head.slice(9, 12)), detail: /detail=(\w+)/.exec(head)?.[1], bodyBytes };
  }
}
