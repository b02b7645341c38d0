import { Command, type Redis } from 'ioredis';

/** What ioredis calls when a socket has opened, if `enableReadyCheck` is on. */
type ReadyCheck = { _readyCheck(done: (error: Error | null, info?: object) => void): void };

/**
 * Keeps a client from counting as ready until its server has answered. The operating system accepts
 * connections for a frozen server too, and every command would then wait for its whole deadline.
 * ioredis 6 waits for the reply to HELLO by itself. This makes ioredis 5 do the same.
 */
export function requireFirstReply(client: Redis): void {
  if (client.options.protocol !== undefined) return;
  client.options.enableReadyCheck = true;
  (client as unknown as ReadyCheck)._readyCheck = (done) => {
    const hello = new Command('hello');
    client.sendCommand(hello);
    hello.promise.then(
      () => done(null, {}),
      // An error reply also proves that the server is answering.
      (error: Error) => done(error.name === 'ReplyError' ? null : error, {}),
    );
  };
}
