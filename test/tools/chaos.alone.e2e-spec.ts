import type { ChaosOptions } from '../../src/tools/chaos/chaos.js';
import { effectsOf } from '../../src/tools/chaos/checks/restores.js';
import { outcomeOf } from '../../src/tools/chaos/history.js';
import { ensureBuilt } from '../support/index.js';
import { chaos } from './run-chaos.js';

jest.setTimeout(400_000);
beforeAll(() => ensureBuilt());

it('finds no violation with every defence on', async () => {
  const { history, violations } = await chaos({});

  expect(violations.slice(0, 3)).toEqual([]);
  // A service that refused everything would break no promise either.
  expect(history.faults.some(({ struck }) => struck)).toBe(true);
  expect(history.reads.filter(({ status }) => status === 200).length).toBeGreaterThan(500);
  expect(history.writes.filter((w) => outcomeOf(w) === 'committed').length).toBeGreaterThan(10);
  const strong = history.reads.filter(({ isStrong, detail }) => isStrong && detail !== 'stale');
  expect(strong.filter(({ status }) => status === 200).length).toBeGreaterThan(50);
  expect(history.queries.length).toBeGreaterThan(10);

  const lists = history.reads.filter((r) => r.list && r.seen.length > 0 && r.detail !== 'stale');
  expect(lists.filter(({ list }) => list.after).length).toBeGreaterThan(10);
  expect(lists.filter(({ list }) => list.sku).length).toBeGreaterThan(10);
  expect(lists.filter(({ isStrong }) => isStrong).length).toBeGreaterThan(10);
  expect(
    history.writes.filter(({ changes, listing }) => changes && listing).length,
  ).toBeGreaterThan(5);
  // The rate at MySQL is checked on these, so they must include the pages' and the SKUs' own.
  for (const condition of [/category = /, /sku = /]) {
    expect(history.queries).toContainEqual(
      expect.objectContaining({ kind: 'list', sql: expect.stringMatching(condition) }),
    );
  }
});

it('finds no violation when MySQL is restored', async () => {
  const until: ChaosOptions['until'] = ({ restores }) => restores.length > 0;
  const { history, violations } = await chaos({ faults: ['restore-database'], minutes: 3, until });

  expect(violations.slice(0, 3)).toEqual([]);
  expect(effectsOf(history.restores[0]).putBack.length).toBeGreaterThan(0);
});
