import { createHash } from 'node:crypto';

/** A Lua script, named by the hash of its text. `Reply` is what it returns. */
export class Script<Reply> {
  declare readonly reply: Reply;
  readonly name: string;

  constructor(readonly lua: string) {
    this.name = `script${createHash('sha1').update(lua).digest('hex')}`;
  }
}
