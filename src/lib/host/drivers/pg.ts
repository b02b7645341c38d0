import type { EventEmitter } from 'node:events';
import { pgResult } from '../../stores/database/postgres/driver-pool.js';
import { unheard } from '../../stores/database/unheard.js';
import { type Driver, type Session, sessionOf, type Statement } from '../hearing.js';
import { answerAfter, type Callback, inCallersContext, type Method, wrap } from './wrap.js';

/** The parts of pg's client that we use. */
interface Client {
  connection: EventEmitter & { stream: { destroyed: boolean } };
}

/** What `query` takes besides text: an object with options, or a cursor or a stream. */
interface Config {
  text?: string;
  values?: unknown;
  callback?: Callback;
  cursor?: Config;
  submit?: unknown;
  handleError: Callback;
  handleReadyForQuery: Callback;
}

type Ready = { status: string };

/** Whether each client is in a transaction, as the server said after the last statement. */
const statuses = new WeakMap<Client, boolean | undefined>();

export function hearPg(prototype: object): void {
  wrap<Client>(prototype, 'query', (query) => {
    const driver: Driver<Client> = {
      dialect: 'postgres',
      async execute(client, ...statement) {
        const result = pgResult<never>(await query.apply(client, statement));
        void sessionOf(client, driver).noteStatus(statuses.get(client)!);
        return result;
      },
      isClosed: (client) => client.connection.stream.destroyed,
    };
    return function (...args) {
      // pg-native has no `connection`.
      if (unheard.has(this) || !args[0] || !this.connection) return query.apply(this, args);
      const config = (typeof args[0] === 'string' ? { text: args[0] } : args[0]) as Config;
      const { text = '', values = args[1] } = config.cursor ?? config;
      const session = sessionOf(this, driver);
      followStatus(this, session);
      const statement = session.begin(text, values);
      return statement ? send(this, query, args, config, statement) : query.apply(this, args);
    };
  });
}

function send(
  client: Client,
  query: Method<Client>,
  args: unknown[],
  config: Config,
  statement: Statement,
): unknown {
  const { session } = statement;
  const tasks = session.tasksBefore(statement);
  const sendInTurn = (fail: Callback): void => {
    if (tasks) session.inTurn(tasks, () => void query.apply(client, args), fail);
    else query.apply(client, args);
  };

  if (config.submit) {
    hearEndOfStream(client, config, statement);
    sendInTurn((error) => config.handleError(error, client.connection));
    return config;
  }

  const last = args.findLastIndex((arg) => typeof arg === 'function');
  const callback = (args[last] as Callback | undefined) ?? config.callback;
  if (callback) {
    const answer = inCallersContext(callback);
    const done: Callback = (error, result) =>
      answerAfter(end(client, statement, error), () => answer(error, result));
    args[last < 0 ? 2 : last] = done;
    return sendInTurn(done);
  }

  const result = tasks
    ? new Promise((resolve, reject) => {
        session.inTurn(tasks, () => resolve(query.apply(client, args)), reject);
      })
    : (query.apply(client, args) as Promise<unknown>);
  return result.then(
    (value) => end(client, statement, undefined)?.then(() => value) ?? value,
    async (error: unknown) => {
      await end(client, statement, error);
      throw error;
    },
  );
}

/** The client calls one of these two methods on every cursor and stream, when it has ended. */
function hearEndOfStream(client: Client, stream: Config, statement: Statement): void {
  const { handleError, handleReadyForQuery } = stream;
  stream.handleError = (error, ...rest) => {
    void end(client, statement, error);
    return handleError.call(stream, error, ...rest);
  };
  stream.handleReadyForQuery = (...rest) => {
    void end(client, statement, undefined);
    return handleReadyForQuery.apply(stream, rest);
  };
}

function end(client: Client, statement: Statement, error: unknown): Promise<unknown> | undefined {
  // An error arrives before the status that belongs to it.
  if (error) return statement.session.fail(statement, error);
  return statement.session.end(statement, 'succeeded', statuses.get(client));
}

function followStatus(client: Client, session: Session): void {
  if (statuses.has(client)) return;
  statuses.set(client, undefined);
  // In front of the client's own listener, which answers the sender.
  client.connection.prependListener('readyForQuery', ({ status }: Ready) => {
    statuses.set(client, status !== 'I');
    // No statement is left to carry this status, as after an error.
    if (session.running === 0) void session.noteStatus(status !== 'I');
  });
}
