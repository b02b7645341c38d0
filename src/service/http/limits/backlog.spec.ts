import { setImmediate } from 'node:timers/promises';
import { Backlog } from './backlog.js';

function arrive(backlog, ids, started) {
  for (const id of ids) {
    if (backlog.mayStartNow()) started.push(id);
    else
      backlog.add(
        () => started.push(id),
        () => started.push('refused'),
      );
  }
}

const range = (from, to) => Array.from({ length: to - from }, (_, index) => from + index);

it('starts a crowd a few at a time, so that the event loop turns in between', async () => {
  const started = [];
  arrive(new Backlog(Infinity), range(0, 200), started);
  const counts = [started.length];
  while (counts.length < 4) counts.push(await setImmediate().then(() => started.length));
  expect(counts).toEqual([128, 160, 192, 200]);
});

it('lets no newcomer pass those who wait, and starts at once when they are gone', async () => {
  const backlog = new Backlog(Infinity);
  const started = [];
  arrive(backlog, range(0, 200), started);
  await setImmediate();
  arrive(backlog, [200], started);
  while (started.length <= 200) await setImmediate();
  expect(started).toEqual(range(0, 201));
  expect(backlog.mayStartNow()).toBe(true);
});

it('refuses those who have waited too long, but never the newest 128', async () => {
  const started = [];
  arrive(new Backlog(0), range(0, 428), started);
  while (started.length < 428) await setImmediate();
  expect(started).toEqual([...range(0, 128), ...Array(172).fill('refused'), ...range(300, 428)]);
});
