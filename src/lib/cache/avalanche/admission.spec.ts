import fc from 'fast-check';
import { mostInAnySecond } from '../../../../test/support/index.js';
import { Admission } from './admission.js';

describe('Admission', () => {
  const clock = { now: () => Date.now() };

  beforeEach(() => jest.useFakeTimers());
  afterEach(() => jest.useRealTimers());

  it('lets no second exceed the rate by more than its small burst, whatever the arrivals', () =>
    fc.assert(
      fc.asyncProperty(fc.array(fc.nat(30), { minLength: 200, maxLength: 300 }), async (gapsMs) => {
        const admission = new Admission(4, () => 40, clock);
        const admitted = [];
        const query = () => {
          admitted.push({ atMs: Date.now() });
          admission.leave();
        };
        for (const gapMs of gapsMs) {
          admission.enter('miss').then(query, () => undefined);
          await jest.advanceTimersByTimeAsync(gapMs);
        }
        await jest.runAllTimersAsync();

        expect(mostInAnySecond(admitted)).toBeLessThanOrEqual(43);
        expect(admission.waiting).toBe(0);
      }),
      { seed: 1, numRuns: 5 },
    ));

  it('lets readers pass background work, but not for ever', async () => {
    const admission = new Admission(1, () => 1000, clock);
    const order = [];
    const enter = (lane, name) =>
      admission.enter(lane).then(() => {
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

  it('refuses at once when the queue is full', async () => {
    const admission = new Admission(0, () => 1000, clock);
    for (let count = 0; count < 256; count++) admission.enter('miss').catch(() => undefined);

    await expect(admission.enter('miss')).rejects.toMatchObject({ code: 'origin-busy' });
  });
});
