import { createHash } from 'node:crypto';

/** A Lua script, named by the hash of its text. `Reply` is what it returns. */
export class Script<Reply> {
  declare readonly reply: Reply;
  readonly name: string;

  /**
   * An automatic pipeline is sent only after the previous one has been answered. A script that is
   * not `pipelined` is sent at once, and so may overtake earlier commands.
   */
  constructor(
    readonly lua: string,
    readonly options = { pipelined: true },
  ) {
    this.name = `script${createHash('sha1').update(lua).digest('hex')}`;
  }
}
