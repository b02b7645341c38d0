import { type DynamicModule, Module, type OnModuleInit } from '@nestjs/common';
import { TerminusModule } from '@nestjs/terminus';
import { BreakwaterModule, LockModule, ThrottleModule } from 'nestjs-breakwater-core';
import { noteCache, notes, topics } from './caches.js';
import { dataSource } from './data-source.js';
import { NotesController } from './notes.controller.js';
import { NotesService } from './notes.service.js';
import { ProbesController } from './probes.controller.js';

@Module({ controllers: [NotesController], providers: [NotesService] })
class NotesModule implements OnModuleInit {
  constructor(private readonly notes: NotesService) {}

  /** Breakwater warns if it has not booted by now. */
  async onModuleInit(): Promise<void> {
    await this.notes.topic('start');
  }
}

/** Left to itself, Nest 10 starts the module that lies deepest first. */
function nested(depth: number): DynamicModule {
  return { module: class Parent {}, imports: [depth > 1 ? nested(depth - 1) : NotesModule] };
}

@Module({
  imports: [
    BreakwaterModule.forRoot({
      dataSource,
      // The deadline is long, so that a busy machine is not taken for a dead Redis.
      redis: { url: process.env.REDIS_URL!, timeoutMs: 2000 },
      keyPrefix: 'host',
      serverTiming: true,
    }),
    // Two lists that look alike to Nest 10.
    BreakwaterModule.forFeature([notes]),
    BreakwaterModule.forFeature([topics]),
    BreakwaterModule.forFeature([noteCache]),
    LockModule.forRoot({
      locks: { note: { ttlMs: 600_000, maxHoldMs: Infinity, waitMs: 0, withoutRedis: 'proceed' } },
    }),
    ThrottleModule.forRoot({
      policies: {
        // Large enough for tokens to be reserved, which the fast path needs.
        plenty: { limit: 1_000_000_000, windowMs: 3_600_000 },
        scarce: { limit: 1, windowMs: 3_600_000 },
      },
    }),
    TerminusModule.forRoot({ logger: false }),
    nested(3),
  ],
  controllers: [ProbesController],
})
export class AppModule {}
