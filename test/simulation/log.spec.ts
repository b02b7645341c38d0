import { Logger } from '@nestjs/common';
import { isWide } from '../../src/lib/core/log/tags.js';
import { tagsOf } from './simulated-instance.js';
import { World } from './world.js';

const SEEDS = Number(process.env.SIMULATION_SEEDS ?? 60);

/** Each takes one rule away from every instance. */
const RULES = {
  'the stamp is of this epoch': ({ history, checkedHistory }) => {
    checkedHistory.knows = (stamp) => history.knows({ ...stamp, epoch: history.stamp.epoch });
  },
  "the stamp's token is the one in the log": ({ history, checkedHistory }) => {
    checkedHistory.knows = (stamp) =>
      history.knows({ ...stamp, token: history.rows.get(stamp.position)?.token ?? 'unknown' });
  },
  'a stamp that is forgotten is a miss': ({ history, checkedHistory }) => {
    checkedHistory.knows = (stamp) =>
      history.knows(stamp) ||
      (stamp.epoch === history.stamp.epoch && stamp.position < history.first);
  },
  'its key has not changed since': ({ history, checkedHistory }) => {
    checkedHistory.changedAfter = (at, tag) => isWide(tag) && history.changedAfter(at, tag);
  },
  'its wide tag has not changed since': ({ history, checkedHistory }) => {
    checkedHistory.changedAfter = (at, tag) => !isWide(tag) && history.changedAfter(at, tag);
  },
  "no other instance's pending write names it": ({ pending }) => {
    const firstSight = pending.firstSight.bind(pending);
    pending.firstSight = (row) => ({ ...firstSight(row), countsFor: () => false });
  },
  'no write of its own names it': ({ pending }) => {
    pending.beginCommit = () => () => undefined;
  },
  'a write of its own has not touched its table': ({ freshness }) => {
    freshness.noteOwnWrite = () => undefined;
  },
  'it depends on nothing that is flooded': ({ checkedPending }) => {
    checkedPending.isFlooded = () => false;
  },
  'a copy with a pending write is checked again': ({ checkedPending }) => {
    checkedPending.names = () => false;
  },
  'the instance has trust': ({ freshness }) => {
    freshness.trusts = () => true;
  },
  'the stamp is taken before the query': (instance) => {
    instance.load = async (key) => ({
      ...(await instance.query(key)),
      ...instance.freshness.beforeQuery(tagsOf(key)),
    });
  },
  'a reader checks the flight that it shares': ({ flights }) => {
    flights.isNewEnough = () => true;
  },
  'a database that went back in time is noticed': ({ heartbeat }) => {
    heartbeat.wentBack = () => undefined;
  },
  'an instance that starts waits for the handover': ({ handover }) => {
    handover.isDone = true;
  },
};

describe('the log, in random orders of commit, flood, move, heartbeat, load and restore', () => {
  beforeAll(() => Logger.overrideLogger(false));

  it('gives no stale answer, and with trust answers most reads from a copy', async () => {
    const total = {};
    for (let seed = 1; seed <= SEEDS; seed++) {
      const { staleAnswers, falseAlarms, counts } = await new World(seed).run();
      expect({ seed, staleAnswers, falseAlarms }).toEqual({
        seed,
        staleAnswers: [],
        falseAlarms: 0,
      });
      for (const [name, count] of Object.entries(counts)) total[name] = (total[name] ?? 0) + count;
    }

    expect(total.local + total.redis).toBeGreaterThan(total.origin);
    expect(total.local + total.redis + total.origin).toBeGreaterThan(total.withoutTrust / 2);
    expect(Math.min(...Object.values(total))).toBeGreaterThan(10);
  });

  it.each(Object.keys(RULES))('finds a stale answer without the rule: %s', async (rule) => {
    let staleAnswers = [];
    for (let seed = 1; seed <= 400 && staleAnswers.length === 0; seed++) {
      ({ staleAnswers } = await new World(seed, RULES[rule]).run());
    }
    expect(staleAnswers).not.toEqual([]);
  });
});
