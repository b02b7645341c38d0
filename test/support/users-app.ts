import { Controller, Get, Param } from '@nestjs/common';
import { Exclude } from 'class-transformer';
import { DataSource } from 'typeorm';
import { waitFor } from '../../src/tools/rig/index.js';
import {
  Avalanche,
  Breakdown,
  BreakwaterModule,
  Cached,
  CacheRegistry,
  CreateBreakwaterTables1766620800000,
  Heartbeat,
  Penetration,
  Transactions,
} from '../../src/lib/index.js';
import { atEndOfFile } from './cleanup.js';
import { breakwaterOn, startHostApp } from './host-app.js';
import { freshDatabase } from './servers.js';

export class User {
  @Exclude() password;
}

/** A host's own DataSource, on a new database whose users are keyed by a name of any case. */
export async function usersDataSource(optionsFor = (url) => ({ url })) {
  const database = await freshDatabase();
  await database.query(`
    CREATE TABLE users (name VARCHAR(50) PRIMARY KEY, bio VARCHAR(50), password CHAR(6) DEFAULT 'secret')
    CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci`);
  await database.query(`INSERT INTO users (name, bio) VALUES ('one', 'old'), ('Two', 'old')`);
  const dataSource = await new DataSource({
    type: 'mysql',
    migrations: [CreateBreakwaterTables1766620800000],
    migrationsRun: true,
    ...optionsFor(database.url),
  }).initialize();
  atEndOfFile(() => dataSource.isInitialized && dataSource.destroy());
  return dataSource;
}

/** A controller with one method. Decorators are listed as they would be written, from the top down. */
export function controllerOf(handle, onMethod, onClass = [Controller('users')]) {
  class Users {
    find(name, ...rest) {
      return handle(name, ...rest);
    }
  }
  const descriptor = Object.getOwnPropertyDescriptor(Users.prototype, 'find');
  Param('name')(Users.prototype, 'find', 0);
  Object.defineProperty(
    Users.prototype,
    'find',
    Reflect.decorate(onMethod, Users.prototype, 'find', descriptor),
  );
  Reflect.decorate(onClass, Users);
  return Users;
}

export const cachedByName = (cache = 'user') => [
  Get(':name'),
  Cached(cache, { key: 'name' }),
  Penetration({ bloomFilter: false }),
  Breakdown(),
  Avalanche(),
];

export async function findUsers(dataSource, names) {
  const rows = await dataSource.query('SELECT * FROM users WHERE name IN (?)', [names]);
  return new Map(rows.map((row) => [row.name, Object.assign(new User(), row)]));
}

/** `GET /users/:name`, cached. `onMethod` goes below the cache's decorators. */
export async function startUsersApp({ dataSource, redis }, options = {}) {
  const { cache, handle, onMethod = [], onClass = [], keyPrefix = 'test', ...rest } = options;
  const { imports = [], controllers = [], providers, ...host } = rest;
  const load = (names) => findUsers(dataSource, names);
  const find = async (name) => [...(await load([name])).values()][0];
  const started = await startHostApp(
    {
      imports: [
        breakwaterOn(redis, { dataSource, keyPrefix, disable: ['hotKeys'] }),
        BreakwaterModule.forFeature({
          name: 'user',
          useFactory: () => ({ load, version: 1, ...cache }),
        }),
        ...imports,
      ],
      controllers: [
        controllerOf(
          handle ?? find,
          [...cachedByName(), ...onMethod],
          [Controller('users'), ...onClass],
        ),
        ...controllers,
      ],
      providers: providers ?? [],
    },
    host,
  );
  await waitFor(() => started.app.get(Heartbeat).state.trusted);
  const read = (name, headers) => started.http.get(`/users/${encodeURIComponent(name)}`, headers);
  return {
    ...started,
    read,
    cache: started.app.get(CacheRegistry).get('user'),
    /** Reads until a cache answers. */
    hit: (name, headers) =>
      waitFor(async () => {
        const reply = await read(name, headers);
        return ['local', 'redis', 'absent'].includes(reply.detail) && reply;
      }),
    write: (name, bio) =>
      started.app.get(Transactions).run(async (tx) => {
        await tx.manager.query('REPLACE INTO users (name, bio) VALUES (?, ?)', [name, bio]);
        tx.invalidate('user', name);
      }),
  };
}
