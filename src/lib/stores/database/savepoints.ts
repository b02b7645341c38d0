import { AsyncResource } from 'node:async_hooks';
import { ownStorage } from '../../support/ambient.js';
import { withDeadline } from '../../support/deadline.js';
import { OneAtATime } from '../../support/one-at-a-time.js';
import type { Connection, Interceptor } from './adapter.js';
import { boundaryOf, savepointOf } from './boundaries.js';

/** Inner work that sends nothing for this long may be waiting for a statement that we hold back. */
const PATIENCE_MS = 1000;
/** The host's COMMIT waits this long for inner work, and then fails. */
const COMMIT_WAIT_MS = 5000;

export const TRANSACTION_IS_OVER = 'This transaction is over. Await each of its statements.';

/** The whole of a transaction, or a piece of work inside it. */
export class Part {
  /** This part and all that it is inside of, from the outside in. */
  readonly path: readonly Part[];
  isOpen = true;
  /** Set once the part is bound to be undone. Its statements are then refused with this error. */
  refusal: Error | undefined;
  /** Whether a statement from outside the part has run under its savepoint. */
  isMixed = false;
  /** How many statements it has sent, with those of the parts inside it. */
  sent = 0;
  private readonly unfinished = new Set<Promise<unknown>>();

  /** `joined` work has no savepoint. If it fails, its rows stay. */
  constructor(
    readonly kind: 'whole' | 'savepoint' | 'joined',
    outer?: Part,
  ) {
    this.path = [...(outer?.path ?? []), this];
  }

  /** Runs the part's work, and then waits for the inner work that nobody has awaited. */
  async run<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (cause) {
      if (this.kind !== 'joined') this.refusal ??= new Error(TRANSACTION_IS_OVER, { cause });
      throw cause;
    } finally {
      await this.close();
    }
  }

  /** Keeps this part open until `inner` has ended. */
  waitFor<T>(inner: Promise<T>): Promise<T> {
    this.unfinished.add(inner);
    return inner.finally(() => this.unfinished.delete(inner));
  }

  async close(): Promise<void> {
    while (this.unfinished.size > 0) await Promise.allSettled(this.unfinished);
    this.isOpen = false;
  }

  assertNotUndone(): void {
    for (const { refusal } of this.path) if (refusal) throw refusal;
  }
}

interface WaitingStatement {
  sender: Part;
  proceed(): void;
}

/** Marks the statements that set, release and roll back savepoints. They never wait. */
const OWN = Symbol('own');
/**
 * For each connection, the part that the running code belongs to. This is no `Ambient`, because a
 * stray statement must still be recognised after its part has failed.
 */
const senders = ownStorage<ReadonlyMap<Connection, Part | typeof OWN>>();
/** The transactions that need `senders`. Before Node 24, it slows down every promise while in use. */
const listening = new Set<Savepoints>();

/**
 * Keeps the parts of one transaction apart. A rollback to a savepoint undoes every statement since
 * the savepoint was set, whoever sent it:
 *
 *     inner    SAVEPOINT
 *     outer    INSERT        succeeds
 *     inner    ROLLBACK TO   undoes the INSERT
 *     outer    COMMIT        succeeds, without the row
 *
 * So while a savepoint is set, the statements of other parts are held back. To keep that time
 * short, a savepoint is set only just before the first statement of its part.
 *
 * Holding back would deadlock if the inner work awaited such a statement. So when the inner work
 * has been idle for a while, the statement goes ahead, and the savepoint is "mixed". If the inner
 * work then fails, its rows cannot be undone alone, and the whole transaction fails.
 *
 * The app may set savepoints too, as a nested `manager.transaction` does. We cannot tell which code
 * belongs under one of those, so we hold nothing back. But whatever its rollback undoes by accident
 * is reported as failed.
 */
export class Savepoints implements Interceptor {
  readonly whole = new Part('whole');
  /** The name of each savepoint that is set, from the oldest to the newest. */
  private readonly set = new Map<Part, string>();
  private readonly running = new Set<Part>();
  /** For each savepoint of the app's, the parts that were running beside it, and their `sent` then. */
  private readonly besideApps = new Map<string, [Part, number][]>();
  private readonly waiting = new Set<WaitingStatement>();
  private readonly changes = new OneAtATime();
  private changesDue = 0;
  private names = 0;
  private unanswered = 0;
  private patience: NodeJS.Timeout | undefined;
  private isOver = false;

  constructor(private readonly connection: Connection) {}

  /**
   * Runs `work` as a new part inside `outer`. Its last step is to await `keep`, which fails if its
   * rows are lost. If it throws, a part with a savepoint is undone.
   */
  async inside<T>(
    outer: Part,
    kind: 'savepoint' | 'joined',
    work: (part: Part, keep: () => Promise<void>) => Promise<T>,
  ): Promise<T> {
    if (!outer.isOpen) throw new Error(TRANSACTION_IS_OVER);
    outer.assertNotUndone();
    // A transaction without inner work pays for none of this.
    listening.add(this);
    this.connection.intercept(this);
    const part = new Part(kind, outer);
    const keep = (): Promise<void> => this.change(() => this.release(part));
    const running = this.as(part, () => work(part, keep)).catch(async (error: unknown) => {
      if (kind === 'savepoint') await this.change(() => this.undo(part, error));
      throw error;
    });
    this.running.add(part);
    return outer.waitFor(running.finally(() => this.running.delete(part)));
  }

  /**
   * Sends a statement on the `tx` of `part`. A queue or a callback may have lost the async context
   * that would say whose statement it is.
   */
  onBehalfOf<T>(part: Part, send: () => T): T {
    if (part.kind !== 'savepoint' || !part.isOpen) return send();
    const sender = senders.getStore()?.get(this.connection);
    return sender === OWN || sender?.path.includes(part) ? send() : this.as(part, send);
  }

  async pass<T>(sql: string, send: () => Promise<T>): Promise<T> {
    const sender = senders.getStore()?.get(this.connection);
    if (sender === OWN || (this.isOver && !sender)) return send();
    const boundary = boundaryOf(sql);
    if (boundary !== 'commit' && boundary !== 'rollback') {
      const savepoint = savepointOf(sql);
      if (savepoint?.rollsBack) this.failUnfinished(sender);
      return this.inTurn(sender, () => {
        if (savepoint?.rollsBack) this.failIfUndoesOthers(savepoint.name);
        else if (savepoint) this.noteBeside(savepoint.name, sender);
        return this.send(sender, send);
      });
    }

    if (boundary === 'commit') {
      await withDeadline(this.whole.close(), COMMIT_WAIT_MS, 'The inner work of this transaction');
      this.whole.assertNotUndone();
    }
    this.end();
    return send();
  }

  async awaitTurn(toRollBack = false): Promise<void> {
    const sender = senders.getStore()?.get(this.connection);
    if (sender === OWN) return;
    if (toRollBack) this.failUnfinished(sender);
    await this.inTurn(sender, async () => undefined);
  }

  /** The transaction has ended, so inner work that is still running must send nothing more. */
  end(): void {
    if (this.isOver) return;
    this.isOver = true;
    this.whole.refusal ??= new Error(TRANSACTION_IS_OVER);
    this.set.clear();
    this.advance();
    void this.whole.close().then(() => {
      if (listening.delete(this) && listening.size === 0) senders.disable();
    });
  }

  /** The app's rollback waits for these parts and then undoes them, so they must not succeed. */
  private failUnfinished(sender = this.whole): void {
    for (const part of this.inTheWayOf(sender)) part.refusal ??= new Error(TRANSACTION_IS_OVER);
  }

  private noteBeside(name: string, { path } = this.whole): void {
    const others = [...this.running].filter((part) => !path.includes(part));
    this.besideApps.set(
      name,
      others.map((part) => [part, part.sent]),
    );
  }

  /** Work that began before the app's savepoint is not inside it, and may have reported success. */
  private failIfUndoesOthers(name: string): void {
    if (!this.besideApps.get(name)?.some(([part, sent]) => !part.refusal && part.sent > sent))
      return;
    this.whole.refusal ??= new Error(
      `This transaction cannot commit. The rollback to ${name} would undo an inner transaction ` +
        'that ran beside it. Await the inner one before going on.',
    );
  }

  private inTurn<T>(sender = this.whole, step: () => Promise<T>): Promise<T> {
    return new Promise((resolve) => {
      // Another part's code may be what lets it proceed, and listeners need the sender's context.
      const proceed = AsyncResource.bind(() => resolve(step()));
      this.waiting.add({ sender, proceed });
      this.advance();
    });
  }

  private async send<T>(sender = this.whole, send: () => Promise<T>): Promise<T> {
    sender.assertNotUndone();
    for (const part of sender.path) part.sent++;
    this.unanswered++;
    try {
      return await send();
    } finally {
      this.unanswered--;
      this.advance();
    }
  }

  /** Lets every statement proceed that has nothing to wait for, in the order in which they came. */
  private advance(): void {
    clearTimeout(this.patience);
    for (const next of this.waiting) {
      if (this.changesDue > 0) return;
      if (this.inTheWayOf(next.sender).length > 0) continue;
      const unset = this.unsetSavepointOf(next.sender);
      if (unset) return void this.change(() => this.setSavepoint(unset));
      this.waiting.delete(next);
      next.proceed();
    }
    const [first] = this.waiting;
    if (!first || this.unanswered > 0) return;
    this.patience = setTimeout(() => {
      for (const part of this.inTheWayOf(first.sender)) part.isMixed = true;
      this.advance();
    }, PATIENCE_MS);
  }

  private inTheWayOf({ path }: Part): Part[] {
    return [...this.set.keys()].filter((part) => !part.isMixed && !path.includes(part));
  }

  private unsetSavepointOf({ path }: Part): Part | undefined {
    if (path.some((part) => part.refusal)) return undefined;
    return path.find((part) => part.kind === 'savepoint' && part.isOpen && !this.set.has(part));
  }

  /** Changes the savepoints. No other statement is sent meanwhile. */
  private change(step: () => Promise<void>): Promise<void> {
    this.changesDue++;
    return this.changes
      .run(() => this.as(OWN, step))
      .finally(() => {
        this.changesDue--;
        this.advance();
      });
  }

  private async setSavepoint(part: Part): Promise<void> {
    if (this.isOver) return;
    const name = `breakwater_${++this.names}`;
    try {
      await this.connection.execute(`SAVEPOINT ${name}`);
      if (!this.isOver) this.set.set(part, name);
    } catch (error) {
      part.refusal ??= error as Error;
    }
  }

  private async release(part: Part): Promise<void> {
    part.assertNotUndone();
    // Releasing a savepoint also releases the newer ones. The end of the transaction will do it.
    const isNewest = [...this.set.keys()].at(-1) === part;
    if (isNewest) await this.connection.execute(`RELEASE SAVEPOINT ${this.set.get(part)}`);
    this.set.delete(part);
  }

  private async undo(part: Part, cause: unknown): Promise<void> {
    part.refusal ??= new Error(TRANSACTION_IS_OVER, { cause });
    const name = this.set.get(part);
    if (!this.set.delete(part)) return;
    if (part.isMixed) {
      this.whole.refusal ??= new Error(
        'This transaction cannot commit. An inner one failed, and could not be undone alone, ' +
          'because other statements ran in the middle of it. Await the inner one before going on.',
        { cause },
      );
      return;
    }
    await this.connection.execute(`ROLLBACK TO SAVEPOINT ${name}`).catch(() => {
      // After a deadlock, MySQL has undone the outer rows too.
      this.whole.refusal ??= cause instanceof Error ? cause : part.refusal;
    });
  }

  private as<T>(sender: Part | typeof OWN, work: () => T): T {
    // Leave out what is over. If each piece of work starts the next, the map would keep growing.
    const others = [...(senders.getStore() ?? [])].filter(
      ([, part]) => part !== OWN && part.path[0]!.isOpen,
    );
    return senders.run(new Map(others).set(this.connection, sender), work);
  }
}
