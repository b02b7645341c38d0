// TypeORM among three libraries that each keep something in an async context: OpenTelemetry, a request
// logger and typeorm-transactional. None of that makes an answer depend on who asks.
import { trace } from '@opentelemetry/api';
import { HttpInstrumentation } from '@opentelemetry/instrumentation-http';
import { MySQL2Instrumentation } from '@opentelemetry/instrumentation-mysql2';
import { recordSpans } from '../spans.js';

const spans = recordSpans([new HttpInstrumentation(), new MySQL2Instrumentation()]);
// These must load after the instrumentation.
const { LoggerModule, PinoLogger } = await import('nestjs-pino');
const transactional = await import('typeorm-transactional');
const typeorm = await import('./typeorm.js');

export async function open(settings) {
  const storageDriver = transactional.StorageDriver.ASYNC_LOCAL_STORAGE;
  transactional.initializeTransactionalContext({ storageDriver });
  const store = await typeorm.open(settings);
  transactional.addTransactionalDataSource(store.forRoot.dataSource);
  let logger;
  return {
    ...store,
    imports: [LoggerModule.forRoot()],
    setUp: async (app) => void (logger = await app.resolve(PinoLogger)),
    find: (id) =>
      trace.getTracer('app').startActiveSpan('find', (span) => {
        logger.info(`Reading note ${id}`);
        return store.find(id).finally(() => span.end());
      }),
    transaction: (work) => transactional.runInTransaction(() => work()),
    actions: { spans },
  };
}
