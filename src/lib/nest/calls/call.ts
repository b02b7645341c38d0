import type { ExecutionContext } from '@nestjs/common';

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
