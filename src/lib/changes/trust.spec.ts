import { Switches } from '../support/defences.js';
import { Timing } from './timing.js';
import { Trust } from './trust.js';

describe('Trust', () => {
  let now, trust;

  beforeEach(() => {
    now = 0;
    trust = new Trust({ now: () => now }, new Timing({}), new Switches());
  });

  it('lasts from the start of a beat for the bound, less the second-delete delay', () => {
    now = 300;
    trust.extend('epoch', 100);
    const stamp = trust.stamp();

    expect(trust.covers(stamp, 1599)).toBe(true);
    expect(trust.covers(stamp, 1600)).toBe(false);
  });

  it('covers earlier copies again after a lapse in which nothing was missed', () => {
    trust.extend('epoch', 0);
    const stamp = trust.stamp();
    now = 9000;
    trust.extend('epoch', now);

    expect(trust.covers(stamp)).toBe(true);
  });

  it.each([
    ['a gap', 'epoch', () => trust.revoke()],
    ['a new epoch', 'next', () => undefined],
  ])('never again covers a copy from before %s', (_, epoch, interrupt) => {
    trust.extend('epoch', 0);
    const stamp = trust.stamp();
    interrupt();
    trust.extend(epoch, 0);

    expect(trust.covers(stamp)).toBe(false);
    expect(trust.covers(trust.stamp())).toBe(true);
  });

  it('never covers a copy that was made without trust, which is good for the bound alone', () => {
    const stamp = trust.stamp();
    trust.extend('epoch', 0);

    expect(trust.covers(stamp)).toBe(false);
    expect([trust.isRecent(stamp, 1999), trust.isRecent(stamp, 2000)]).toEqual([true, false]);
  });

  it('refuses a bound that leaves no time between beats', () => {
    expect(() => new Timing({ stalenessBoundMs: 600 })).toThrow(/by at least 400/);
  });
});
