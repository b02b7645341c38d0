import { SingleFlight } from './single-flight.js';

describe('SingleFlight', () => {
  let flights;

  const start = (key, now = 0) => {
    const started = {};
    started.result = flights.start(key, now, (flight) => {
      started.flight = flight;
      return new Promise((land) => (started.land = land));
    });
    return started;
  };

  beforeEach(() => (flights = new SingleFlight(700)));

  it('shares a flight with readers of its key until it lands', async () => {
    const { result, land } = start('7');

    expect(flights.join('7', 1)).toBe(result);
    expect(flights.join('8', 1)).toBeUndefined();
    land();
    await result;
    expect(flights.join('7', 2)).toBeUndefined();
  });

  it('detaches every flight of a key, and the old ones do not end the next', async () => {
    const old = [start('7'), start('7')];
    flights.detach('7');

    expect(old.map(({ flight }) => flight.detached)).toEqual([true, true]);
    expect(flights.join('7', 1)).toBeUndefined();
    const next = start('7');
    old[0].land();
    await old[0].result;
    expect(flights.join('7', 1)).toBe(next.result);
  });

  it('does not share a flight that slept through a pause of the process', () => {
    start('7');

    expect(flights.join('7', 700)).toBeUndefined();
  });
});
