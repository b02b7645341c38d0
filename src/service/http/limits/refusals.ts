import { Global, Module, type DynamicModule } from '@nestjs/common';

/** How often this instance refused a request, or closed a connection, to protect itself. */
export class Refusals {
  readonly counts = {
    unauthorized: 0,
    lag: 0,
    'large-read': 0,
    'batch-too-large': 0,
    connections: 0,
    pipelining: 0,
    'slow-request': 0,
    'slow-reader': 0,
    'unsent-bytes': 0,
  };

  count(reason: keyof Refusals['counts']): void {
    this.counts[reason]++;
  }
}

/** The HTTP server is made before Nest's modules are, so they are handed the counts that it uses. */
@Global()
@Module({})
export class RefusalsModule {
  static forRoot(refusals: Refusals): DynamicModule {
    const providers = [{ provide: Refusals, useValue: refusals }];
    return { module: RefusalsModule, providers, exports: providers };
  }
}
