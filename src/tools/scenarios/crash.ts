import { eventually, reached } from '../rig/index.js';
import { requireAnswers, type Subject } from './subject.js';
import { newName, type Staleness, watch } from './watch.js';

/**
 * MySQL commits a write, and the writer is killed before it hears so. Needs two instances, and
 * leaves the first one dead.
 */
export async function crashAfterCommit(subject: Subject, id: number): Promise<Staleness> {
  const writer = subject.instance(0);
  const survivors = subject.instances.slice(1);
  for (const member of subject.instances) {
    await eventually(async () => requireAnswers([await member.read(id)]));
  }

  const name = newName();
  const hold = writer.proxies.mysql.holdReply(committing(name));
  const writing = writer.patch(id, { name }).catch(() => undefined);
  await reached(hold);
  const committedAtMs = Date.now();
  await writer.kill();
  hold.release();
  await writing;

  const sql = 'SELECT id FROM products WHERE id = ? AND name = ?';
  const committed = await subject.database.query(sql, [id, name]);
  if (committed.length === 0) throw new Error('The writer died before its write committed');
  return watch(survivors, { id, name, committedAtMs });
}

/** Matches the statement that commits `name`: a COMMIT, or the UPDATE itself under autocommit. */
function committing(name: string): (text: string) => boolean {
  let inTransaction = false;
  return (text) => {
    inTransaction ||= /START TRANSACTION|BEGIN/.test(text);
    return inTransaction ? /COMMIT\s*$/.test(text) : text.includes(name);
  };
}
