import { type Instance, type Reply, type Stack, STRONG } from '../rig/index.js';
import {
  type Exchange,
  LISTED_COLUMNS,
  type Listing,
  listingOf,
  type ListQuery,
  now,
  type Read,
  type Row,
  rowOf,
  type Sighting,
  type Write,
} from './history.js';

/** A product's version, and the ETag that it came with. */
export interface Tagged {
  version: number;
  etag: string;
}

export type NewProduct = Partial<Listing> & { sku: string; stock?: number };

type Asked = Pick<Read, 'isStrong'>;

interface Body extends Partial<Pick<Write, 'id' | 'version' | 'stock'> & Listing> {
  type?: string;
  items?: (Sighting & Listing)[];
  next?: string | null;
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

  async readList(instance: number, list: ListQuery, asked: Asked = {}): Promise<Read> {
    const answer = await this.ask(instance, (it) =>
      it.readList(list, asked.isStrong ? STRONG : {}),
    );
    const { items = [], next } = answer.body;
    const seen = items.map((item) => ({
      id: item.id,
      version: item.version,
      listing: listingOf(item),
    }));
    const idsFrom = /ids=(\w+)/.exec(String(answer.reply?.headers['cache-status']))?.[1];
    return this.noteRead({ ids: [], list, next, idsFrom, ...asked }, answer, seen);
  }

  create(instance: number, fields: NewProduct): Promise<Write> {
    const product = { name: this.nextName(), price: '1.00', ...fields };
    return this.write(instance, { action: 'create', sku: fields.sku }, (it) =>
      it.http.send('POST', '/products', product),
    );
  }

  /** Gives the product a new name, besides any `changes`. */
  patch(
    instance: number,
    id: string,
    { changes, ifMatch }: { changes?: Partial<Listing>; ifMatch?: Tagged } = {},
  ): Promise<Write> {
    return this.write(instance, { action: 'patch', id, changes, basedOn: ifMatch?.version }, (it) =>
      it.patch(id, { name: this.nextName(), ...changes }, ifMatch && { 'if-match': ifMatch.etag }),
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
    const found = await this.stack.database.query(
      `SELECT id, version, stock, ?? FROM products ${id ? 'WHERE id = ?' : ''}`,
      [LISTED_COLUMNS, Number(id)],
    );
    const rows = found.map((row) => rowOf(row, { startMs, endMs: now() }));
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
    request: Pick<Read, 'ids' | 'isStrong' | 'list' | 'next' | 'idsFrom'>,
    { exchange, reply }: Answer,
    seen: Sighting[],
  ): Read {
    const read: Read = { kind: 'read', ...exchange, ...request, detail: reply?.detail, seen };
    this.reads.push(read);
    return read;
  }

  private async write(
    instance: number,
    intent: Pick<Write, 'action' | 'id' | 'sku' | 'changes' | 'basedOn' | 'order'>,
    send: (it: Instance) => Promise<Reply>,
  ): Promise<Write> {
    const { exchange, body } = await this.ask(instance, send);
    const { id = intent.id, version, stock } = body;
    // A problem has a `status` too, so only an answer with a price is a product.
    const listing = body.price === undefined ? undefined : listingOf(body as Listing);
    const write: Write = { kind: 'write', ...exchange, ...intent, id, version, stock, listing };
    this.writes.push(write);
    return write;
  }

  private nextName(): string {
    return `Name ${++this.names}`;
  }
}
