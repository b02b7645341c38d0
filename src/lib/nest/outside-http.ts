// A lock or a throttle also works outside HTTP: on a GraphQL resolver, or on a message handler. This
// file finds the input of such a call, and sends a refusal back in the form that its caller expects.
import {
  Catch,
  type ExceptionFilter,
  type ExecutionContext,
  HttpException,
  Logger,
} from '@nestjs/common';
import { type Observable, throwError } from 'rxjs';
import { BreakwaterException } from '../support/breakwater.exception.js';
import { isEventHandler } from './handler-kind.js';

/** One run of a GraphQL resolver, or of a microservice's message or event handler. */
export interface Call {
  type: 'graphql' | 'rpc';
  /** The field's arguments, or the message's payload. */
  input: unknown;
  /** GraphQL's context, or the transport's. */
  context: unknown;
}

/** Returns undefined for HTTP, WebSockets and any other kind of handler. */
export function callOf(execution: ExecutionContext): Call | undefined {
  const type = execution.getType<string>();
  const args = execution.getArgs<unknown[]>();
  if (type === 'rpc') return { type, input: args[0], context: args[1] };
  if (type !== 'graphql') return undefined;
  // A federation's reference resolver gets the reference, and no arguments.
  const [input, context] = args.length === 3 ? args : args.slice(1);
  return { type, input, context };
}

/**
 * Nest does not log an error of this class. Nest 10 has no such class, so there this is `Error`.
 */
const IntrinsicException: ErrorConstructor = Object.getPrototypeOf(HttpException);

/**
 * It is not an `HttpException`, because Apollo's driver reports a 409 or a 429 as an internal error.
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
