// The library does not depend on @nestjs/graphql, @nestjs/microservices and the like, so it reads their
// metadata by name. The tests run on the real packages, and fail if a name changes.
import { RequestMethod } from '@nestjs/common';
import { METHOD_METADATA, PATH_METADATA } from '@nestjs/common/constants.js';
import type { DiscoveryService } from '@nestjs/core';

const HANDLER_TYPE = 'microservices:handler_type';
const EVENT_HANDLER = 2;
const RESOLVER_TYPE = 'graphql:resolver_type';
const TYPE_IS_CLASS = 'graphql:resolver_type_reference';
const FIELD_MARKS = ['graphql:resolve_property', 'graphql:resolve_reference'];
const ROOT_TYPES = new Set(['Query', 'Mutation', 'Subscription']);
const GRAPHQL_OPTIONS = 'GqlModuleOptions';
/** Of @nestjs/schedule, for `@Cron`, `@Interval` and `@Timeout`. */
const SCHEDULER_TYPE = 'SCHEDULER_TYPE';
/** Of @nestjs/event-emitter, for `@OnEvent`. */
const EVENT_LISTENER = 'EVENT_LISTENER_METADATA';
/** Of @nestjs/bull, for `@Process`. */
const QUEUE_PROCESS = 'bull:module_queue_process';
/** A POST is not among them, because a search is often sent as one. */
const WRITING_METHODS = [RequestMethod.PUT, RequestMethod.PATCH, RequestMethod.DELETE];

export type Enhancer = 'guards' | 'interceptors';

/**
 * Nest always runs guards and interceptors for an `endpoint` (a route, a root resolver or a message
 * handler). For a `field` resolver it runs them only if configured to, and for `other` never.
 */
export type HandlerKind = 'endpoint' | 'field' | 'other';

export function kindOfControllerMethod(handler: object): HandlerKind {
  return [PATH_METADATA, HANDLER_TYPE].some((key) => Reflect.hasMetadata(key, handler))
    ? 'endpoint'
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
  return isField || !Reflect.getMetadata(TYPE_IS_CLASS, typed) ? 'endpoint' : 'other';
}

export function isEventHandler(handler: object): boolean {
  return Reflect.getMetadata(HANDLER_TYPE, handler) === EVENT_HANDLER;
}

/** Says what the handler is, if it is called for what it does, and not for what it returns. */
export function effectOf(handler: object): string | undefined {
  if (Reflect.hasMetadata(SCHEDULER_TYPE, handler)) return 'a scheduled job';
  if (Reflect.hasMetadata(QUEUE_PROCESS, handler)) return "a queue's job";
  if (isEventHandler(handler) || Reflect.hasMetadata(EVENT_LISTENER, handler)) {
    return 'an event handler';
  }
  if (Reflect.getMetadata(RESOLVER_TYPE, handler) === 'Mutation') return 'a mutation';
  const method: RequestMethod = Reflect.getMetadata(METHOD_METADATA, handler);
  return WRITING_METHODS.includes(method) ? `a ${RequestMethod[method]} route` : undefined;
}

/** Whether every `GraphQLModule` of the app lists the enhancer in `fieldResolverEnhancers`. */
export function runsOnFields(discovery: DiscoveryService, enhancer: Enhancer): boolean {
  return discovery
    .getProviders()
    .filter(({ token }) => token === GRAPHQL_OPTIONS)
    .every(({ instance }) => instance?.fieldResolverEnhancers?.includes(enhancer));
}
