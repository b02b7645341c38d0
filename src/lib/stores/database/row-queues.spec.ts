import { RowQueues } from './row-queues.js';

let queues, started, leave;

beforeEach(() => {
  jest.useFakeTimers();
  [queues, started, leave] = [new RowQueues(), [], {}];
});
afterEach(() => jest.useRealTimers());

/** Each write is named after its rows, one letter for a row. */
async function arrive(...names) {
  for (const name of names) {
    void queues.enter([...name], 5000).then((own) => {
      started.push(own ? name : `${name} refused`);
      leave[name] = own;
    });
  }
  await pass(0);
}
const pass = (ms) => jest.advanceTimersByTimeAsync(ms);
async function end(name) {
  leave[name]();
  await pass(0);
}

it('runs writes that share no row together, and the others in turn', async () => {
  await arrive('ab', 'ba', 'cd');
  expect(started).toEqual(['ab', 'cd']);
  await end('ab');
  expect(started).toEqual(['ab', 'cd', 'ba']);
});

it('keeps a free row for the write that came first, so that it is not starved', async () => {
  await arrive('a', 'ab', 'b');
  expect(started).toEqual(['a']);
  await end('a');
  await end('ab');
  expect(started).toEqual(['a', 'ab', 'b']);
});

it('lets others pass a write that waits for a stuck row', async () => {
  await arrive('a', 'ab', 'bc');
  await pass(250);
  expect(started).toEqual(['a', 'bc']);
  await end('a');
  await end('bc');
  expect(started).toEqual(['a', 'bc', 'ab']);
});

it('does not let one stuck write after another hold a row that is free', async () => {
  await arrive('ab', 'ba', 'abc', 'b');
  await pass(250);
  await end('ab');
  expect(started).toEqual(['ab', 'b']);
  await end('b');
  await end('ba');
  expect(started).toEqual(['ab', 'b', 'ba', 'abc']);
});

it('refuses a write that has waited too long, and frees its place in every queue', async () => {
  await arrive('a', 'ab');
  await pass(5000);
  await end('a');
  await arrive('b');
  expect(started).toEqual(['a', 'ab refused', 'b']);
});

it('refuses at once when the queue of one row is full', async () => {
  await arrive(...Array(1001).fill('a'), 'ba', 'b');
  expect(started).toEqual(['a', 'ba refused', 'b']);
});

it('takes a row that is named twice', async () => {
  await arrive('aa', 'a');
  await end('aa');
  expect(started).toEqual(['aa', 'a']);
});
