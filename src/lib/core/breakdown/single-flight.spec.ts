import { Freshness } from '../log/freshness.js';
import { History } from '../log/history.js';
import { PendingWrites } from '../log/pending-writes.js';
import { Timing } from '../log/timing.js';
import { Switches } from '../../support/defences.js';
import { Memory } from '../copies/memory.js';
import { SingleFlight } from './single-flight.js';

describe('SingleFlight', () => {
  let flights, freshness, history;
  const clock = { now: () => 0 };
  const logRow = (position, ...tags) => ({ position, token: 't', tags: JSON.stringify(tags) });

  const start = (key) => {
    let end;
    const flight = flights.start(key, () => new Promise((resolve) => (end = resolve)));
    return { flight, end };
  };
  const join = (key, at) => flights.join(key, freshness.reader('bounded', at));

  beforeEach(() => {
    const timing = new Timing({});
    history = new History();
    history.follow('epoch', [logRow(1)]);
    const pending = new PendingWrites(history, timing, clock);
    freshness = new Freshness(history, pending, timing, clock, new Switches());
    freshness.extendTrust(0);
    flights = new SingleFlight(
      { tagsOf: (key) => [`note:${key}`], timeoutMs: 700 },
      { lastKnown: () => undefined },
      { freshness, clock, memory: new Memory() },
    );
  });

  it('shares a flight with readers of its key until it ends', async () => {
    const { flight, end } = start('7');

    expect(join('7', 1)).toBe(flight);
    expect(join('8', 1)).toBeUndefined();
    end();
    await flight.result;
    expect(join('7', 2)).toBeUndefined();
  });

  it('does not share a flight, or its answer, once the log shows a later write of its key', () => {
    const { flight } = start('7');
    const result = { answer: { source: 'origin' }, stamped: flight.began };
    const reader = freshness.reader('bounded', 1);
    expect(flights.suits(result, reader, flight)).toBe(true);

    history.follow('epoch', [logRow(2, 'note:7')]);

    expect(join('7', 1)).toBeUndefined();
    expect(flights.suits(result, reader, flight)).toBe(false);
  });

  it('gives a reader that has joined the loaded value, unless that has tags it did not check', () => {
    const { flight } = start('7');
    const loaded = (...tags) => {
      const query = { ...flight.began, tags };
      return { answer: { source: 'origin' }, stamped: query, query };
    };
    const reader = freshness.reader('bounded', 1);

    history.follow('epoch', [logRow(2, 'note:7')]);

    expect(flights.suits(loaded('note:7'), reader, flight)).toBe(true);
    expect(flights.suits(loaded('note:7', 'note:8'), reader, flight)).toBe(false);
  });

  it('gives a marked answer to no strong reader', () => {
    const { flight } = start('7');
    const result = { answer: { source: 'stale' }, stamped: flight.began };

    expect(flights.suits(result, freshness.reader('bounded'), flight)).toBe(true);
    expect(flights.suits(result, freshness.reader('strong'), flight)).toBe(false);
  });

  it('detaches every flight of a key, and the old ones do not end the next', async () => {
    const old = [start('7'), start('7')];
    flights.detach('7');

    expect(old.map(({ flight }) => flight.detached)).toEqual([true, true]);
    expect(join('7', 1)).toBeUndefined();
    const next = start('7');
    old[0].end();
    await old[0].flight.result;
    expect(join('7', 1)).toBe(next.flight);
  });

  it('does not share a flight that slept through a pause of the process', () => {
    start('7');

    expect(join('7', 700)).toBeUndefined();
  });
});
