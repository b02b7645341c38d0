import type { AnyBinlogEvent } from '@vlasky/zongji';
import type { Clock } from '../support/clock.js';
import type { LogSource } from './mysql/binlog-server.js';
import { EventStream } from './mysql/event-stream.js';
import type { Batch } from './key-set.js';
import type { LogReader } from './log-reader.js';
import type { Position } from './mysql/position.js';

/** The link counts as dead after this long without data: eight of the server's heartbeats. */
const SILENCE_MS = 2000;

/** Applies binlog events as they arrive, from a given position, until it is closed or fails. */
export class Follower {
  /** Every change before this has been applied. */
  appliedUpTo: Position;
  private readonly stream: EventStream;
  private applying = false;
  private failure: { error: unknown } | undefined;
  private heard: { bytes: number; at: number };

  constructor(
    source: LogSource,
    private readonly reader: LogReader,
    private readonly apply: (batch: Batch, upTo: Position) => Promise<void>,
    private readonly clock: Clock,
  ) {
    this.appliedUpTo = reader.readUpTo;
    this.heard = { bytes: 0, at: clock.now() };
    this.stream = new EventStream(source, reader.readUpTo, {
      wantsRowsOf: (table) => reader.wantsRowsOf(table),
      onEvent: (event) => this.receive(event),
      onError: (error) => this.fail(error),
    });
  }

  throwIfBroken(): void {
    if (this.failure) throw this.failure.error;
    const now = { bytes: this.stream.bytesReceived, at: this.clock.now() };
    if (now.bytes !== this.heard.bytes) this.heard = now;
    if (now.at - this.heard.at > SILENCE_MS) throw new Error('the link to MySQL went silent');
  }

  close(): void {
    this.fail(new Error('the follower was closed'));
  }

  private receive(event: AnyBinlogEvent): void {
    try {
      this.reader.read(event);
    } catch (error) {
      return this.fail(error);
    }
    if (!this.applying) this.catchUp().catch((error: unknown) => this.fail(error));
  }

  /** The transactions that arrive while one batch is being applied become the next batch. */
  private async catchUp(): Promise<void> {
    this.applying = true;
    while (!this.failure && this.appliedUpTo !== this.reader.readUpTo) {
      // Read these before the `await`, because the reader advances during it.
      const { readUpTo, committed } = this.reader;
      if (!committed.isEmpty) await this.apply(committed.take(), readUpTo);
      this.appliedUpTo = readUpTo;
    }
    this.applying = false;
  }

  private fail(error: unknown): void {
    if (this.failure) return;
    this.failure = { error };
    this.stream.close();
  }
}
