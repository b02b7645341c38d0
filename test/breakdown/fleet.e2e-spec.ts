import { Database, Fleet } from '../../src/lib/index.js';
import { InstanceTable } from '../../src/lib/stores/database/instance-table.js';
import { notesStores } from '../support/notes-app.js';

let sql, table, nowMs;

const rows = () => sql('SELECT * FROM breakwater_instances ORDER BY id');
/** As if that much time had passed on the server. */
const age = (seconds) =>
  sql('UPDATE breakwater_instances SET seen_at = seen_at - INTERVAL ? SECOND', [seconds]);

/** The tests run each census themselves, so that none of them waits. */
async function census(fleets, times = 1) {
  for (let n = 0; n < times; n++) await Promise.all(fleets.map((fleet) => fleet.census()));
}

async function join(count) {
  const fleets = Array.from({ length: count }, () => new Fleet(table, { now: () => nowMs }));
  for (const fleet of fleets) fleet.reportWith(() => fleet.id);
  await census(fleets);
  return fleets;
}

/** Ten instances, each with a row that is dated 15 s ahead. */
async function idleFleet() {
  const fleets = await join(10);
  await sql('UPDATE breakwater_instances SET seen_at = UTC_TIMESTAMP(3)');
  await census(fleets);
  return fleets;
}

beforeAll(async () => {
  const { database, dataSource } = await notesStores();
  sql = (...args) => database.query(...args);
  table = new InstanceTable(new Database(dataSource));
});

beforeEach(async () => {
  nowMs = 0;
  await sql('DELETE FROM breakwater_instances');
});

it('writes nothing until the date of its row has come, and counts as live meanwhile', async () => {
  const fleets = await idleFleet();
  await age(6);
  const before = await rows();
  await census(fleets);
  expect(await rows()).toEqual(before);
  const live =
    'SELECT id FROM breakwater_instances WHERE seen_at > UTC_TIMESTAMP(3) - INTERVAL 5 SECOND';
  expect(await sql(live)).toHaveLength(10);

  await age(9);
  await census(fleets);
  await age(6);
  expect(await sql(live)).toHaveLength(10);
});

it('counts instances that start together, and the others count them at their next census', async () => {
  const fleets = await idleFleet();
  const newcomers = await join(3);
  expect(Math.max(...newcomers.map(({ size }) => size))).toBe(13);
  await census(fleets);
  expect(fleets.map(({ size }) => size)).toEqual(Array(10).fill(13));
});

it.each([
  ['is lost', 'DELETE FROM breakwater_instances'],
  ['is an hour ahead', 'UPDATE breakwater_instances SET seen_at = seen_at + INTERVAL 1 HOUR'],
])('writes its row again at once when that %s', async (_, statement) => {
  const fleets = await idleFleet();
  await sql(statement);
  await census(fleets);
  await age(20);
  expect((await table.count('')).live).toBe(0);
  await age(-20);
  expect((await table.count('')).live).toBe(10);
});

it('takes no larger share while the server refuses writes, and does once it takes them', async () => {
  const [fleet] = await idleFleet();
  await sql('DELETE FROM breakwater_instances WHERE id <> ?', [fleet.id]);
  await sql(`CREATE TRIGGER refuse BEFORE INSERT ON breakwater_instances
             FOR EACH ROW SIGNAL SQLSTATE '45000'`);
  for (let n = 0; n < 4; n++) await fleet.census().catch(() => undefined);
  await sql('DROP TRIGGER refuse');
  expect(fleet.size).toBe(10);

  await census([fleet], 4);
  expect(fleet.size).toBe(1);
});

it('reports at its next census when asked, and one that died idle is silent from the asking', async () => {
  const [watcher, live, dead] = await idleFleet();
  nowMs = 60_000;
  await watcher.members();
  await census([watcher]);
  await census([live]);
  nowMs += 1500;

  const members = await watcher.members();
  expect(members).toContainEqual({ id: dead.id, ageMs: 1500, report: undefined });
  const heard = members.find(({ id }) => id === live.id);
  expect(heard.report).toBe(live.id);
  expect(heard.ageMs).toBeGreaterThanOrEqual(0);

  // When the date in the dead one's row comes, it must not look as if it had just written.
  await sql('UPDATE breakwater_instances SET seen_at = UTC_TIMESTAMP(3) WHERE id = ?', [dead.id]);
  const later = (await watcher.members()).find(({ id }) => id === dead.id);
  expect(later.ageMs).toBeGreaterThanOrEqual(1500);
});
