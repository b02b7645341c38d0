import { randomInt } from 'node:crypto';
import type { Socket } from 'node:net';
import type { AnyBinlogEvent } from '@vlasky/zongji';
import { withDeadline } from '../../support/deadline.js';
import type { LogSource } from './binlog-server.js';
import { explainRefusal, GapError } from './binlog.errors.js';
import { Decoder, type DecoderListener } from './decoder.js';
import type { Position } from './position.js';

/** How often an idle server sends an event to show that the connection is alive. */
const HEARTBEAT_NS = 250_000_000;
/** Requests get a turn of the event loop after this much of the log has been decoded. */
const BYTES_PER_TURN = 128 * 1024;
/** The server cannot send the log from our position: it was purged, reset or cut short. */
const CANNOT_READ_BINLOG = 1236;
const PROBE_DEADLINE_MS = 5000;

type StreamError = Error & { errno?: number; fatal?: boolean; context?: StreamError };

export interface StreamListener extends DecoderListener {
  onEvent(event: AnyBinlogEvent): void;
}

/** One replication connection. It does not reconnect. */
export class EventStream {
  private readonly zongji: Decoder;
  private bytesThisTurn = 0;

  constructor(source: LogSource, from: Position, listener: StreamListener) {
    this.zongji = new Decoder(source, listener);
    this.zongji.on('error', (error) => listener.onError(classify(error)));
    this.zongji.on('binlog', (event) => {
      listener.onEvent(event);
      this.zongji.forgetTables(event);
      this.shareEventLoop(event);
    });
    this.zongji.start({
      // The server disconnects a replica when another one connects with the same id. Real replicas
      // have low ids, so we pick a high one.
      serverId: randomInt(2 ** 31, 2 ** 32),
      filename: from.file,
      position: from.offset,
    });
    // This is queued before the request for the log, because zongji first runs queries of its own.
    this.zongji.connection?.query(
      `SET @master_heartbeat_period = ${HEARTBEAT_NS}, @source_heartbeat_period = ${HEARTBEAT_NS}`,
      (error) => error && listener.onError(explainRefusal(error)),
    );
  }

  /** Includes skipped events, so the number stops growing only when the server sends nothing. */
  get bytesReceived(): number {
    return socketOf(this.zongji.connection)?.bytesRead ?? 0;
  }

  close(): void {
    const { connection, ctrlConnection } = this.zongji;
    // Close zongji's second connection first, so that zongji does not wait for a KILL of the
    // replication connection. The server notices the disconnect at its next heartbeat event.
    ctrlConnection?.destroy();
    this.zongji.stop();
    // mysql2 only half-closes a socket, which a frozen server would leave open.
    for (const closed of [connection, ctrlConnection]) socketOf(closed)?.destroy();
  }

  private shareEventLoop(event: AnyBinlogEvent): void {
    this.bytesThisTurn += event.size;
    // zongji pauses and resumes the connection around a table map, and would undo our pause.
    if (this.bytesThisTurn < BYTES_PER_TURN || event.getTypeName() === 'TableMap') return;
    this.bytesThisTurn = 0;
    this.zongji.connection?.pause();
    setImmediate(() => this.zongji.connection?.resume());
  }
}

/**
 * Resolves once the server has begun to send its log. Requesting the log is the only way to prove
 * that the account may read it.
 */
export async function probe(source: LogSource, head: Position): Promise<void> {
  let stream: EventStream | undefined;
  const opened = new Promise((onEvent, onError) => {
    stream = new EventStream(source, head, { wantsRowsOf: () => false, onEvent, onError });
  });
  await withDeadline(opened, PROBE_DEADLINE_MS, 'Opening the log').finally(() => stream?.close());
}

function socketOf(connection: object | null): Socket | undefined {
  return (connection as { stream: Socket } | null)?.stream;
}

/**
 * An error that comes from neither the server nor the connection means that zongji could not decode
 * an event.
 */
function classify(emitted: StreamError): unknown {
  // zongji throws the server's refusals through an EventEmitter. Under Jest, the emitter wraps
  // them, and the original error is in `context`.
  const error = emitted.context ?? emitted;
  const undecodable = error.errno === undefined && !error.fatal;
  if (undecodable || error.errno === CANNOT_READ_BINLOG) return new GapError(error.message);
  return explainRefusal(error);
}
