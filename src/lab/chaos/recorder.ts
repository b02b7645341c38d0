import { type Instance, type Reply, type Stack, STRONG } from '../rig/index.js';
import { type Exchange, now, type Read, type Row, type Sighting, type Write } from './history.js';

/** A product's version, and the ETag that it came with. */
export interface Tagged {
  version: number;
  etag: string;
}

type Asked = Pick<Read, 'isStrong'>;

interface Body extends Partial<Pick<Write, 'id' | 'version' | 'stock'>> {
  type?: string;
  items?: Sighting[];
  missing?: string[];
}

interface Answer {
  exchange: Exchange;
  body: Body;
  reply?: Reply;
}

/** A client that writes down what it asked and what it was told. It never rejects. */
export class Recorder {
  readonly reads: Read[] = [];
  readonly writes: Write[] = [];
  readonly rows: Row[] = [];
  private names = 0;

  constructor(private readonly stack: Stack) {}

  async read(instance: number, id: string, asked: Asked = {}): Promise<Read> {
    const headers = asked.isStrong ? STRONG : {};
    return this.noteOne(id, await this.ask(instance, (it) => it.read(id, headers)), asked);
  }

  /** A read by someone who means to send `If-Match`. */
  async readTagged(instance: number, id: string): Promise<Tagged | undefined> {
    const answer = await this.ask(instance, (it) => it.read(id));
    if (this.noteOne(id, answer).status !== 200) return undefined;
    return { version: answer.body.version!, etag: answer.reply!.headers.etag! };
  }

  async readMany(instance: number, ids: string[], asked: Asked = {}): Promise<Read> {
    const answer = await this.ask(instance, (it) => it.readMany(ids, asked.isStrong ? STRONG : {}));
    const { items = [], missing = [] } = answer.body;
    return this.noteRead({ ids, ...asked }, answer, [
      ...items.map(({ id, version }) => ({ id, version })),
      ...missing.map((id) => ({ id, version: null })),
    ]);
  }

  create(instance: number, sku: string, stock: number): Promise<Write> {
    const product = { sku, name: this.nextName(), price: '1.00', stock };
    return this.write(instance, { action: 'create', sku }, (it) =>
      it.http.send('POST', '/products', product),
    );
  }

  patch(instance: number, id: string, ifMatch?: Tagged): Promise<Write> {
    return this.write(instance, { action: 'patch', id, basedOn: ifMatch?.version }, (it) =>
      it.patch(id, { name: this.nextName() }, ifMatch && { 'if-match': ifMatch.etag }),
    );
  }

  delete(instance: number, id: string): Promise<Write> {
    return this.write(instance, { action: 'delete', id }, (it) =>
      it.http.send('DELETE', `/products/${id}`),
    );
  }

  deduct(instance: number, id: string, order: NonNullable<Write['order']>): Promise<Write> {
    const { key, quantity } = order;
    return this.write(instance, { action: 'deduct', id, order }, (it) =>
      it.http.send('POST', `/products/${id}/deductions`, { quantity }, { 'idempotency-key': key }),
    );
  }

  /** Asks MySQL itself, for one product or for all. It rejects if MySQL is away. */
  async lookInMysql(id?: string): Promise<Row[]> {
    const startMs = now();
    const found = await this.stack.database.query<Sighting & { stock: number }>(
      `SELECT CAST(id AS CHAR) AS id, version, stock FROM products ${id ? 'WHERE id = ?' : ''}`,
      [Number(id)],
    );
    const rows = found.map((row): Row => ({ kind: 'row', ...row, startMs, endMs: now() }));
    for (const row of rows) this.rows.push(row);
    return rows;
  }

  private async ask(instance: number, send: (it: Instance) => Promise<Reply>): Promise<Answer> {
    const target = this.stack.instance(instance);
    const { pid } = target;
    const startMs = now();
    const reply = await send(target).catch(() => undefined);
    const endMs = now();
    const body = reply && reply.status !== 204 ? reply.json<Body>() : {};
    const status = reply?.status ?? 0;
    const problem = body.type?.split(':').at(-1);
    const hasRetryAfter = reply?.headers['retry-after'] !== undefined;
    const exchange = { instance, pid, startMs, endMs, status, problem, hasRetryAfter };
    return { exchange, body, reply };
  }

  private noteOne(id: string, answer: Answer, asked: Asked = {}): Read {
    const { exchange, body } = answer;
    const seen: Sighting[] = [];
    if (exchange.status === 200) seen.push({ id: body.id!, version: body.version! });
    if (exchange.status === 404) seen.push({ id, version: null });
    return this.noteRead({ ids: [id], ...asked }, answer, seen);
  }

  private noteRead(
    request: Pick<Read, 'ids' | 'isStrong'>,
    { exchange, reply }: Answer,
    seen: Sighting[],
  ): Read {
    const read: Read = { kind: 'read', ...exchange, ...request, detail: reply?.detail, seen };
    this.reads.push(read);
    return read;
  }

  private async write(
    instance: number,
    intent: Pick<Write, 'action' | 'id' | 'sku' | 'basedOn' | 'order'>,
    send: (it: Instance) => Promise<Reply>,
  ): Promise<Write> {
    const { exchange, body } = await this.ask(instance, send);
    const { id = intent.id, version, stock } = body;
    const write: Write = { kind: 'write', ...exchange, ...intent, id, version, stock };
    this.writes.push(write);
    return write;
  }

  private nextName(): string {
    return `Name ${++this.names}`;
  }
}
