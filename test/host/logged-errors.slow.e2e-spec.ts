// The errors are real ones, from the drivers and from TypeORM. None may bring a value into the log.
import { Logger } from '@nestjs/common';
import mariadb from 'mariadb';
import { DataSource, EntitySchema } from 'typeorm';
import { OnceLog, StateLog } from '../../src/lib/support/logs.js';
import { startApp } from '../support/app.js';
import { atEndOfFile, freshDatabase } from '../support/index.js';
import { poolOn, USERS } from '../support/pool-app.js';
import { startPostgres } from '../support/postgres.js';

const SECRET = 'ada@example.com';
const DUPLICATE = `INSERT INTO users VALUES (2, '${SECRET}')`;
const NO_TABLE = `SELECT * FROM nowhere WHERE email = '${SECRET}'`;
const User = new EntitySchema({
  name: 'users',
  columns: { id: { type: 'int', primary: true }, email: { type: 'varchar' } },
});
const clients = {};

/** How ORMs and apps pass a driver's error on. */
const WRAPPERS = [
  (error) => error,
  // Drizzle.
  (cause, query) =>
    Object.assign(new Error(`Failed query: ${query}\nparams: ${SECRET}`), { query, cause }),
  (cause) => new Error(`Could not load: ${cause.message}`, { cause }),
  // Knex and MikroORM change the driver's own error, so this one comes last.
  (error, query) =>
    Object.assign(error, { message: `${query} - ${error.message}\n - detail: ${SECRET}` }),
];

function linesFor(error) {
  const warn = jest.spyOn(Logger.prototype, 'warn').mockImplementation();
  new OnceLog('Test').warn('It failed', error);
  new StateLog('Test').broken('It failed', error);
  const lines = warn.mock.calls.map(([line]) => line);
  warn.mockRestore();
  return lines;
}

beforeAll(async () => {
  const databases = {
    mysql: await freshDatabase(),
    postgres: await (await startPostgres()).createDatabase(),
  };
  for (const [type, { url }] of Object.entries(databases)) {
    const pool = (clients[type] = poolOn(url));
    atEndOfFile(() => pool.end());
    await pool.query(USERS.replace('NOT NULL', 'UNIQUE'));
    await pool.query(`INSERT INTO users VALUES (1, '${SECRET}')`);
    const orm = await new DataSource({ type, url, entities: [User] }).initialize();
    atEndOfFile(() => orm.destroy());
    clients[`TypeORM on ${type}`] = orm;
  }
  clients.mariadb = await mariadb.createConnection(
    databases.mysql.url.replace(/^mysql/, 'mariadb'),
  );
  atEndOfFile(() => clients.mariadb.end());
});

it.each([
  ...['mysql', 'mariadb', 'TypeORM on mysql'].flatMap((client) => [
    [client, DUPLICATE, 'ER_DUP_ENTRY'],
    [client, `SELECT FROM '${SECRET}'`, 'ER_PARSE_ERROR'],
    [client, NO_TABLE, "nowhere' doesn't exist"],
  ]),
  ...['postgres', 'TypeORM on postgres'].flatMap((client) => [
    [client, DUPLICATE, 'unique constraint "users_email_key"'],
    [client, `SELECT * FROM users WHERE id = '${SECRET}'`, '22P02'],
    [client, `DO $$ BEGIN RAISE '${SECRET}' USING ERRCODE = '23505'; END $$`, '23505'],
    [client, NO_TABLE, 'relation "nowhere" does not exist'],
  ]),
])('names the failure and no value: %s, %s', async (client, sql, cause) => {
  const error = await clients[client].query(sql).catch((thrown) => thrown);

  for (const wrap of WRAPPERS) {
    const lines = linesFor(wrap(error, sql));
    expect(lines).toEqual([expect.stringContaining(cause), expect.stringContaining(cause)]);
    expect(lines[0]).toMatch(/\n\s+at /);
    expect(lines.join()).not.toContain(SECRET);
  }
});

it("leaves out an ORM's criteria, and a message that the app has copied", async () => {
  const errors = await Promise.all(
    [
      clients['TypeORM on mysql'].manager.findOneByOrFail(User, { email: `no-${SECRET}` }),
      clients.mysql.query(DUPLICATE),
      clients.postgres.query('SELECT $1::int', [SECRET]),
    ].map((failing) => failing.catch((thrown) => thrown)),
  );

  for (const error of errors) {
    const lines = [error, new Error(`Sorry: ${error.message}`)].flatMap(linesFor);
    expect(error.message).toContain(SECRET);
    expect(lines.join()).not.toContain(SECRET);
  }
});

it.each([{ message: ['email must be an email'] }, { name: null, message: 'Refused' }])(
  "logs an error whose cause is another service's answer: %j",
  (cause) => {
    const said = expect.stringContaining('The call failed');

    expect(linesFor(new Error('The call failed', { cause }))).toEqual([said, said]);
  },
);

it("keeps a value out of the service's line for a 500", async () => {
  const { database, writer } = await startApp();
  await database.query(`CREATE TRIGGER refuse BEFORE UPDATE ON products FOR EACH ROW
    SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = NEW.name`);
  const logged = jest.spyOn(Logger.prototype, 'error').mockImplementation();

  await writer.patch('/products/1').send({ name: SECRET }).expect(500);

  expect(JSON.stringify(logged.mock.calls)).toContain('ER_SIGNAL_EXCEPTION');
  expect(JSON.stringify(logged.mock.calls)).not.toContain(SECRET);
});
