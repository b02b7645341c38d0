import type { DiscoveryService } from '@nestjs/core';
import { inOperation } from '../host/requests.js';

/** What we use of graphql-js. The library does not depend on it, or on @nestjs/graphql. */
interface Schema {
  getTypeMap(): Record<string, { name: string; getFields?(): Record<string, Field> }>;
}

interface Field {
  resolve?: (parent: unknown, args: unknown, context: unknown, info: Info) => unknown;
}

interface Info {
  operation: { operation: 'query' | 'mutation' | 'subscription' };
}

/**
 * Queries and mutations both arrive by POST, and one request may hold both. So each resolver tells
 * the request which of the two it serves. Call it once GraphQL has built its schemas.
 *
 * An interceptor would not do: Nest runs none for a field resolver, unless it is configured to.
 */
export function followGraphqlOperations(discovery: DiscoveryService): void {
  const hosts = discovery.getProviders().filter(({ name }) => name === 'GraphQLSchemaHost');
  for (const schema of new Set(hosts.map(({ instance }) => schemaOf(instance)))) {
    for (const type of Object.values(schema?.getTypeMap() ?? {})) {
      // All the schemas of a process share the types of introspection.
      if (!type.name.startsWith('__')) Object.values(type.getFields?.() ?? {}).forEach(follow);
    }
  }
}

function follow(field: Field): void {
  const { resolve } = field;
  if (!resolve) return;
  field.resolve = (parent, args, context, info) =>
    inOperation(info.operation.operation === 'query', () => resolve(parent, args, context, info));
}

/** The getter throws in a federation's gateway, which has no schema of its own. */
function schemaOf(host: { schema: Schema }): Schema | undefined {
  try {
    return host.schema;
  } catch {
    return undefined;
  }
}
