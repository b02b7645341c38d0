import fc from 'fast-check';
import { mostInAnySecond } from '../../../test/support/index.js';
import { Admission } from './admission.js';

describe('Admission', () => {
  const queues = {
    miss: { yieldMs: 0, maxWaitMs: 400, maxWaiting: 100 },
    background: { yieldMs: 250, maxWaitMs: 3000, maxWaiting: 100 },
  };
  const clock = { now: () => Date.now() };

  beforeEach(() => jest.useFakeTimers());
  afterEach(() => jest.useRealTimers());

  it('lets no second exceed the rate by more than its small burst, whatever the arrivals', () =>
    fc.assert(
      fc.asyncProperty(fc.array(fc.nat(30), { minLength: 200, maxLength: 300 }), async (gapsMs) => {
        const admission = new Admission(queues, 4, clock, () => 40);
        const admitted = [];
        const query = () => {
          admitted.push({ atMs: Date.now() });
          admission.leave();
        };
        for (const gapMs of gapsMs) {
          void admission.enter('miss').then((entry) => entry === 'admitted' && query());
          await jest.advanceTimersByTimeAsync(gapMs);
        }
        await jest.runAllTimersAsync();

        expect(mostInAnySecond(admitted)).toBeLessThanOrEqual(43);
        expect(admission.waiting).toBe(0);
      }),
      { seed: 1, numRuns: 5 },
    ));

  it('lets readers pass background work, but not for ever', async () => {
    const admission = new Admission(queues, 1, clock);
    const order = [];
    const enter = (queue, name) =>
      admission.enter(queue).then(() => {
        order.push(name);
        admission.leave();
      });
    await admission.enter('miss');

    void enter('background', 'rebuild');
    void enter('miss', 'early reader');
    await jest.advanceTimersByTimeAsync(300);
    void enter('miss', 'late reader');
    admission.leave();
    await jest.runAllTimersAsync();

    expect(order).toEqual(['early reader', 'rebuild', 'late reader']);
  });

  it('admits at once only within its slots and its rate, and never ahead of a waiter', async () => {
    const admission = new Admission(queues, 1, clock, () => 10, 0);
    expect(admission.enterAtOnce('miss')).toBe(true);
    await jest.advanceTimersByTimeAsync(100);
    expect(admission.enterAtOnce('miss')).toBe(false);
    admission.leave();
    expect(admission.enterAtOnce('miss')).toBe(true);
    admission.leave();
    expect(admission.enterAtOnce('miss')).toBe(false);

    const waiter = admission.enter('miss');
    // Its turn has come, but its timer has not fired yet.
    jest.setSystemTime(Date.now() + 100);
    expect(admission.enterAtOnce('miss')).toBe(false);
    await jest.advanceTimersByTimeAsync(100);
    expect(await waiter).toBe('admitted');
  });

  it('refuses at once when the queue is full', async () => {
    const admission = new Admission(queues, 0, clock);
    for (let count = 0; count < 100; count++) void admission.enter('miss');

    expect(await admission.enter('miss')).toBe('refused');
  });

  it('goes on to the next waiter after one that waited too long', async () => {
    const admission = new Admission(queues, 1, clock);
    await admission.enter('miss');
    const tooLong = admission.enter('miss');
    await jest.advanceTimersByTimeAsync(300);
    const inTime = admission.enter('miss');
    await jest.advanceTimersByTimeAsync(200);
    admission.leave();

    expect([await tooLong, await inTime]).toEqual(['refused', 'admitted']);
  });
});
