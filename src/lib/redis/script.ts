import { createHash } from 'node:crypto';

/** A Lua script, named after its text. `Reply` is what it returns. */
export class Script<Reply> {
  declare readonly reply: Reply;
  readonly name: string;

  /** A pipeline waits for the one before it. A script that is not `pipelined` is sent at once. */
  constructor(
    readonly lua: string,
    readonly options = { pipelined: true },
  ) {
    this.name = `script${createHash('sha1').update(lua).digest('hex')}`;
  }
}
