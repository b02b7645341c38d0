import {
  Inject,
  Injectable,
  type InjectionToken,
  type OnApplicationShutdown,
} from '@nestjs/common';
import { DiscoveryService, ModuleRef } from '@nestjs/core';
import { CacheRegistry } from '../../caches/cache-registry.js';
import { LoadScopes } from '../../caches/load-scope.js';
import { type CallerOptions, CachedCalls } from '../../caches/cached-calls.js';
import { DefinedCaches } from '../../caches/defined-caches.js';
import { Deriver } from '../../derived/deriver.js';
import { SchemaGuard } from '../../rows/schema-guard.js';
import { WatchedTables } from '../../rows/watched-tables.js';
import { Database } from '../../stores/database/database.js';
import { prepareTables } from '../../setup/own-tables.js';
import { HostStatements } from '../../host/host-statements.js';
import { wrapOrms } from '../../host/orms/orms.js';
import { BREAKWATER_OPTIONS } from '../../support/options.js';
import { bindCacheableMethods } from '../cacheable.js';
import { addressOf } from '../../rows/catalog/table.js';
import { singleton } from '../wiring.js';

/**
 * The steps of the boot that need the database. The steps that must be undone at shutdown come
 * last, so a failed check leaves nothing behind.
 */
@Injectable()
export class CacheBoot implements OnApplicationShutdown {
  private leaveOrms: (() => void) | undefined;

  constructor(
    @Inject(BREAKWATER_OPTIONS) private readonly options: CallerOptions,
    private readonly discovery: DiscoveryService,
    private readonly moduleRef: ModuleRef,
    private readonly database: Database,
    private readonly statements: HostStatements,
    private readonly tables: WatchedTables,
    private readonly schema: SchemaGuard,
    private readonly registry: CacheRegistry,
    private readonly defined: DefinedCaches,
    private readonly calls: CachedCalls,
    private readonly scopes: LoadScopes,
    private readonly deriver: Deriver,
  ) {}

  async run(): Promise<void> {
    const { discovery, database, calls } = this;
    this.defined.inject((token: InjectionToken, user) => singleton(this.moduleRef, token, user));
    bindCacheableMethods(discovery, calls);
    await prepareTables(database);
    await this.checkTables();

    await this.statements.start();
    await this.deriver.start();
    this.scopes.start();
    this.leaveOrms = await wrapOrms(
      () => this.scopes.current,
      this.options,
      database.adapter.dataSource,
    );
  }

  onApplicationShutdown(): void {
    this.leaveOrms?.();
  }

  private async checkTables(): Promise<void> {
    for (const { caches, target } of this.tables.declared) {
      const { name } = addressOf(this.database.source, target);
      for (const cache of caches) this.registry.get(cache, `watch(${name})`);
    }
    await this.schema.firstCheck();
  }
}
