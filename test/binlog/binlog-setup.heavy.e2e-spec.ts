import { Logger } from '@nestjs/common';
import { makeCertificate } from '../../src/tools/launcher/redis-access.js';
import { freshFolder, freshRedis, privateMysql, waitFor } from '../support/index.js';
import { pagesDatabase, startPagesApp } from './binlog-app.js';

const GRANTS = 'REPLICATION SLAVE, REPLICATION CLIENT';
let mysql, redis, database, certificate, args;

beforeAll(async () => {
  certificate = await makeCertificate(await freshFolder());
  args = [`--ssl-cert=${certificate.file}`, `--ssl-key=${certificate.keyFile}`];
  [mysql, redis] = await Promise.all([privateMysql({ args }), freshRedis()]);
  database = await pagesDatabase(mysql);
});

async function account(name, grants, rule = '') {
  const user = `${name}@localhost`;
  await database.query(`CREATE USER ${user} IDENTIFIED BY 'secret' ${rule}`);
  await database.query(`GRANT SELECT, INSERT, UPDATE, DELETE ON ${database.name}.* TO ${user}`);
  if (grants) await database.query(`GRANT ${grants} ON *.* TO ${user}`);
  const url = database.url.replace('root@', `${name}:secret@`);
  return { url, extra: { allowPublicKeyRetrieval: true } };
}

async function expectRefusal(fix, options) {
  await expect(startPagesApp(database, redis, { ...options, mode: 'on' })).rejects.toThrow(fix);

  const warn = jest.spyOn(Logger.prototype, 'warn');
  const app = await startPagesApp(database, redis, { ...options, mode: 'auto' });
  await app.shows('1', (await database.query('SELECT body FROM pages'))[0].body);
  expect(app.stats()).toMatchObject({ state: 'none', leader: false });
  await app.close();
  expect(warn.mock.calls.filter(([message]) => /binlog/.test(message))).toEqual([
    [expect.stringContaining(fix)],
  ]);
  warn.mockRestore();
}

test('the two documented grants suffice, with a password that the server has not cached', async () => {
  const connection = await account('plain', GRANTS);
  const app = await startPagesApp(database, redis, { connection });
  await app.cached('1');
  // Empties MySQL's cache of passwords, so that the log's own connections log in cold.
  await database.query('FLUSH PRIVILEGES');
  const threads = await database.query('SHOW PROCESSLIST');
  const dumps = threads.filter(({ Command }) => Command === 'Binlog Dump');
  for (const { Id } of dumps) await database.query('KILL ?', [Id]).catch(() => undefined);
  await database.query("UPDATE pages SET body = 'Cold'");
  await app.shows('1', 'Cold');
  await app.close();
});

test('the log is read over TLS when the pool is', async () => {
  const connection = await account('secure', GRANTS, 'REQUIRE SSL');
  const ssl = { ca: certificate.pem };
  const app = await startPagesApp(database, redis, { connection: { ...connection, ssl } });
  await app.cached('1');
  await database.query("UPDATE pages SET body = 'Private'");
  await app.shows('1', 'Private');
  await app.close();
});

test('a key column that does not exist stops the boot', async () => {
  const starting = startPagesApp(database, redis, { keyColumn: 'uuid' });
  await expect(starting).rejects.toThrow('no integer or text column pages.uuid');
});

it('follows the binlog for a host that gave a mysql2 pool', async () => {
  const own = await pagesDatabase(mysql);
  const app = await startPagesApp(own, redis, { mode: 'on', onPool: true });
  await app.cached('1');

  await own.query("UPDATE pages SET body = 'Changed'");

  await app.shows('1', 'Changed');
  expect(app.stats().state).toBe('current');
  await app.close();
});

describe('`on` refuses to start and names the fix, and `auto` warns once and goes on', () => {
  test.each([
    ['neither', ''],
    ['watcher', 'REPLICATION CLIENT'],
    ['replica', 'REPLICATION SLAVE'],
  ])('when the account "%s" lacks a grant', async (name, grants) => {
    await expectRefusal(`GRANT ${GRANTS}`, { connection: await account(name, grants) });
  });

  test('when the log is compressed, or not in row format', async () => {
    const settings = [['binlog_format', 'MIXED', 'ROW']];
    if (mysql.program.flavour === 'mysql')
      settings.push(['binlog_transaction_compression', 'ON', 'OFF']);
    for (const [variable, wrong, right] of settings) {
      await database.query(`SET GLOBAL ${variable} = ${wrong}`);
      await expectRefusal(`Set ${variable}=${right}`);
      await database.query(`SET GLOBAL ${variable} = ${right}`);
    }
  });

  test('when the log is off', async () => {
    args.push('--skip-log-bin');
    await mysql.restart();
    await waitFor(() => database.query('SELECT 1'));
    await expectRefusal('--log-bin');
  });
});
