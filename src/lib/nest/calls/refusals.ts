import {
  Catch,
  type ExceptionFilter,
  type ExecutionContext,
  HttpException,
  Logger,
} from '@nestjs/common';
import { type Observable, throwError } from 'rxjs';
import { BreakwaterException } from '../../support/breakwater.exception.js';
import { isEventHandler } from './handler-kind.js';

/**
 * Nest does not log an error of this class. Nest 10 has no such class, so there this is `Error`.
 */
const IntrinsicException: ErrorConstructor = Object.getPrototypeOf(HttpException);

/**
 * It is no `HttpException`, because Apollo's driver reports a 409 or a 429 as an internal error.
 */
class GraphqlRefusal extends IntrinsicException {
  /** GraphQL sends a property of this name to the client. */
  readonly extensions: object;

  constructor(cause: BreakwaterException) {
    super(cause.message, { cause });
    const { code, retryAfterSeconds } = cause;
    this.extensions = { code, status: cause.getStatus(), retryAfterSeconds };
  }
}

class RpcRefusal extends IntrinsicException {
  readonly reply: object;

  constructor(cause: HttpException) {
    super(cause.message, { cause });
    const own = cause instanceof BreakwaterException ? cause : undefined;
    this.reply = {
      status: 'error',
      statusCode: cause.getStatus(),
      error: own?.code ?? 'invalid-key',
      message: cause.message,
      retryAfterSeconds: own?.retryAfterSeconds,
    };
  }
}

/** Nest's own filter turns every error except an `RpcException` into "Internal server error". */
@Catch(RpcRefusal)
class RpcRefusalFilter implements ExceptionFilter<RpcRefusal> {
  catch({ reply }: RpcRefusal): Observable<never> {
    return throwError(() => reply);
  }
}

export const rpcRefusalFilter: ExceptionFilter = new RpcRefusalFilter();

const logger = new Logger('Breakwater');

/**
 * Converts an error from a lock, its `parseKey` or a throttle into a form that reaches the caller.
 */
export function refusalFor(execution: ExecutionContext, error: unknown): unknown {
  if (execution.getType<string>() === 'graphql') {
    return error instanceof BreakwaterException ? new GraphqlRefusal(error) : error;
  }
  if (!(error instanceof HttpException)) return error;
  const handler = execution.getHandler();
  // An event has no reply, so only the log can show that it was dropped.
  if (isEventHandler(handler)) {
    const name = `${execution.getClass().name}.${handler.name}`;
    logger.warn(`${name} did not handle an event. ${error.message}`);
  }
  return new RpcRefusal(error);
}
