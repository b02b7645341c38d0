import { History } from './history.js';
import { PendingWrites } from './pending-writes.js';
import { Timing } from './timing.js';

describe('a write that a flood has hidden', () => {
  const FLOODED = new Set(['@orders']);
  const TAG = '@orders:#id=x';
  const row = { id: '1', createdAt: '1', ageMs: 0, changes: '[]', tags: JSON.stringify([TAG]) };
  let clock, history, pending;

  const beat = (at, outbox, flooded?) => pending.follow(outbox, (clock.time = at), flooded);
  const log = (position, ...tags) =>
    history.follow('epoch', [{ position, token: 'token', tags: JSON.stringify(tags) }]);

  beforeEach(() => {
    clock = { time: 0, now: () => clock.time };
    history = new History();
    pending = new PendingWrites(history, new Timing({}), clock);
    log(1);
    beat(0, []);
  });

  it('may be as old as the flood when it is first seen', () => {
    beat(5000, [], FLOODED);
    beat(5200, [row]);

    expect(pending.outdates(TAG, 100, { at: 5200, since: 3200 })).toBe(true);
  });

  it('is not taken for lost if it was logged before it was first seen', () => {
    log(2, '@orders');
    beat(200, [], FLOODED);
    beat(400, [row]);

    expect(beat(600, [])).toBe('consistent');
  });

  it.each([
    ['another instance', () => beat(100, [row])],
    ['this instance', () => pending.beginCommit({ tags: [TAG], outboxId: '1' })('committed')],
  ])('stays pending if %s made it before, and is missed only after the flood', (_, write) => {
    write();

    expect(beat(200, [], FLOODED)).toBe('consistent');
    expect(pending.names(TAG)).toBe(true);
    expect(beat(400, [])).toBe('lost-a-write');
  });
});
