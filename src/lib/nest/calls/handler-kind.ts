// The library does not depend on @nestjs/graphql or @nestjs/microservices, so it reads their
// metadata by name. The tests run on the real packages, and fail if a name changes.
import { PATH_METADATA } from '@nestjs/common/constants.js';
import type { DiscoveryService } from '@nestjs/core';

const HANDLER_TYPE = 'microservices:handler_type';
const EVENT_HANDLER = 2;
const RESOLVER_TYPE = 'graphql:resolver_type';
const TYPE_IS_CLASS = 'graphql:resolver_type_reference';
const FIELD_MARKS = ['graphql:resolve_property', 'graphql:resolve_reference'];
const ROOT_TYPES = new Set(['Query', 'Mutation', 'Subscription']);
const GRAPHQL_OPTIONS = 'GqlModuleOptions';

export type Enhancer = 'guards' | 'interceptors';

/**
 * Nest always runs guards and interceptors for an `entry` (a route, a root resolver or a message
 * handler). For a `field` resolver it runs them only if configured to, and for `other` never.
 */
export type HandlerKind = 'entry' | 'field' | 'other';

export function kindOfControllerMethod(handler: object): HandlerKind {
  return [PATH_METADATA, HANDLER_TYPE].some((key) => Reflect.hasMetadata(key, handler))
    ? 'entry'
    : 'other';
}

export function kindOfProviderMethod(handler: object, provider: object): HandlerKind {
  const typed = Reflect.getMetadata(RESOLVER_TYPE, handler) ? handler : provider;
  const type: string | undefined = Reflect.getMetadata(RESOLVER_TYPE, typed);
  if (type === undefined) return 'other';
  const isField = FIELD_MARKS.some((key) => Reflect.getMetadata(key, handler));
  if (!ROOT_TYPES.has(type)) return isField ? 'field' : 'other';
  // An app may have its own type called Subscription. Its resolver then names the type by its
  // class, so we can tell it from the root type.
  return isField || !Reflect.getMetadata(TYPE_IS_CLASS, typed) ? 'entry' : 'other';
}

export function isEventHandler(handler: object): boolean {
  return Reflect.getMetadata(HANDLER_TYPE, handler) === EVENT_HANDLER;
}

/** Whether every `GraphQLModule` of the app lists the enhancer in `fieldResolverEnhancers`. */
export function runsOnFields(discovery: DiscoveryService, enhancer: Enhancer): boolean {
  return discovery
    .getProviders()
    .filter(({ token }) => token === GRAPHQL_OPTIONS)
    .every(({ instance }) => instance?.fieldResolverEnhancers?.includes(enhancer));
}
