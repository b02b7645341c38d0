import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect as connectTcp } from 'node:net';
import { createSecureContext, createServer } from 'node:tls';
import { freePort } from '../../src/tools/launcher/ports.js';
import { makeCertificate } from '../../src/tools/launcher/redis-access.js';
import { readDatabaseConfig } from '../../src/service/config/database.config.js';
import { connect } from '../../src/service/database/data-source.js';
import { Binlog, RedisConnection } from '../../src/lib/index.js';
import { createSubscriber } from '../../src/lib/stores/redis/redis-connection.js';
import { startApp } from '../support/app.js';
import {
  atEndOfFile,
  eventually,
  freshDatabase,
  freshFolder,
  freshRedis,
  privateMysql,
  waitFor,
} from '../support/index.js';

let forAddress, forName;

beforeAll(async () => {
  forAddress = await makeCertificate(await freshFolder());
  forName = await makeCertificate(await freshFolder(), 'DNS:localhost');
});

describe('TLS to MySQL', () => {
  async function databaseWith({ file, keyFile }) {
    const args = [`--ssl-cert=${file}`, `--ssl-key=${keyFile}`];
    return freshDatabase(await privateMysql({ args }));
  }

  test('a certificate for the address in use is accepted, by the pool and by the binlog', async () => {
    const database = await databaseWith(forAddress);
    const env = { DATABASE_TLS_CA_FILE: forAddress.file, BINLOG: 'on' };
    const { nest } = await startApp({ database, env });
    await waitFor(() => nest.get(Binlog).stats().state === 'current');
    await nest.close();
  });

  test('a certificate for localhost is refused at an address, unless the check is off', async () => {
    const { url } = await databaseWith(forName);
    const open = async (env) => {
      const config = readDatabaseConfig({ DATABASE_TLS_CA_FILE: forName.file, ...env });
      await (await connect(config)).destroy();
    };
    await expect(open({ DATABASE_URL: url })).rejects.toThrow(
      "127.0.0.1 is not in the cert's list",
    );
    await open({ DATABASE_URL: url, DATABASE_TLS_CHECK_HOST: 'off' });
    await open({ DATABASE_URL: url.replace('127.0.0.1', 'localhost') });
  });
});

describe('Redis behind an endpoint that routes by SNI', () => {
  /** Like a hosted service, it has no certificate for a client that does not name the server. */
  async function endpointOf(redis) {
    const context = createSecureContext({ cert: forName.pem, key: readFileSync(forName.keyFile) });
    const SNICallback = (_name, use) => use(null, context);
    const endpoint = createServer({ SNICallback }, (client) => {
      const server = connectTcp(redis.port, redis.host);
      client.on('error', () => server.destroy());
      server.on('error', () => client.destroy());
      client.pipe(server).pipe(client);
    });
    await once(endpoint.listen(0, '127.0.0.1'), 'listening');
    atEndOfFile(() => void endpoint.close());
    return { host: 'localhost', port: endpoint.address().port };
  }

  const TOPOLOGIES = {
    async 'one server'(tls) {
      const { port } = await endpointOf(await freshRedis());
      return { url: `rediss://localhost:${port}`, tls };
    },

    async 'a server with a name of its own choice'(tls) {
      const { port } = await endpointOf(await freshRedis());
      return { url: `redis://127.0.0.1:${port}`, tls: { ...tls, servername: 'localhost' } };
    },

    async Sentinel(tls) {
      const { port } = await endpointOf(await freshRedis());
      const config = `sentinel resolve-hostnames yes
        sentinel announce-hostnames yes
        sentinel monitor main localhost ${port} 1`;
      const sentinel = await endpointOf(await freshRedis({ config, args: ['--sentinel'] }));
      return { sentinels: [sentinel], name: 'main', tls, sentinelCredentials: { tls } };
    },

    async Cluster(tls) {
      const config = `cluster-enabled yes
        cluster-port ${await freePort()}
        cluster-announce-hostname localhost
        cluster-preferred-endpoint-type hostname`;
      const node = await freshRedis({ config });
      const [seed, announced] = [await endpointOf(node), await endpointOf(node)];
      await node.call('CONFIG', 'SET', 'cluster-announce-port', announced.port);
      await node.call('CLUSTER', 'ADDSLOTSRANGE', 0, 16_383);
      return { cluster: [seed], tls };
    },
  };

  test.each(Object.keys(TOPOLOGIES))('%s takes commands and subscribers', async (topology) => {
    const options = await TOPOLOGIES[topology]({ ca: forName.pem });
    const redis = new RedisConnection({ ...options, timeoutMs: 5000 }, 'test');
    atEndOfFile(() => redis.onApplicationShutdown());
    await eventually(() => redis.run((client) => client.set('key', 'value')));

    const subscriber = await createSubscriber(redis, 'news');
    atEndOfFile(() => subscriber.disconnect());
    await subscriber.connect();
    await subscriber.ssubscribe('news');
    expect(await redis.run((client) => client.spublish('news', 'Hello'))).toBe(1);
  });
});
