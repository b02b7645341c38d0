// A hit skips the handler. So all that a handler can see of its request must be in its entry's id.
import { types } from 'node:util';
import { ROUTE_ARGS_METADATA } from '@nestjs/common/constants.js';
import { RouteParamtypes } from '@nestjs/common/enums/route-paramtypes.enum.js';
import { ExecutionContextHost } from '@nestjs/core/helpers/execution-context-host.js';
import type { HttpRequest, HttpResponse, KeySource } from '../../support/http.js';
import type { MarkedRoute } from '../wiring.js';

/** Gives the values that a handler takes from this request. */
export type Inputs = (request: HttpRequest, response: HttpResponse) => unknown[];

type Request = HttpRequest & Record<'query' | 'hosts', Record<string, unknown> | undefined>;

/** One input of a handler, as a message would name it. Without `read`, no key can hold it. */
interface Input {
  name: string;
  read?: (request: Request, response: HttpResponse) => unknown;
}

/** What Nest records of a parameter. Only a custom decorator has a `factory`. */
interface Parameter {
  data?: string;
  factory?: (data: unknown, context: ExecutionContextHost) => unknown;
}

/**
 * Gives the reason, if there is one, why a route's answers cannot be shared by their key.
 *
 * A key that is a path parameter must be the handler's only input. A key function may be made of
 * any input, and we cannot tell of which. That does not matter to a loader, which sees only the key.
 * A handler's entries are told apart by the inputs themselves, so each must be readable.
 */
export function inputOutsideKey(
  route: MarkedRoute<unknown>,
  key: KeySource,
  paths: string[],
  source: 'loader' | 'handler',
): string | undefined {
  const isOutside = ({ name, read }: Input): boolean =>
    // A hit cannot repeat the status or headers that a handler set, whatever the key is.
    typeof key === 'string' || name === 'the response' || (source === 'handler' && !read);
  const names = new Set(
    inputsBesidesPath(route).flatMap((one) => (isOutside(one) ? one.name : [])),
  );
  if (names.size > 0) return `its handler also uses ${[...names].join(' and ')}`;
  const hasWildcard = typeof key === 'string' && paths.some((path) => path.includes('*'));
  return hasWildcard ? 'its path also has *' : undefined;
}

/** For a route that `inputOutsideKey` has passed. */
export function inputsOf(route: MarkedRoute<unknown>): Inputs {
  const inputs = inputsBesidesPath(route);
  return (request, response) => [
    { ...request.params },
    { ...(request as Request).hosts },
    ...inputs.map(({ read }) => read!(request as Request, response)),
  ];
}

function inputsBesidesPath(route: MarkedRoute<unknown>): Input[] {
  const parameters: Record<string, Parameter> =
    Reflect.getMetadata(ROUTE_ARGS_METADATA, route.controller, route.method) ?? {};
  const inputs = Object.entries(parameters).flatMap(([id, parameter]): Input | [] => {
    if (parameter.factory) return customInput(route, parameter);
    const kind = RouteParamtypes[Number(id.split(':')[0])]!;
    if (kind === 'PARAM') return [];
    return { name: `the ${kind.toLowerCase()}`, read: readerOf(kind, parameter.data) };
  });
  return route.isSingleton ? inputs : [...inputs, { name: 'a request-scoped provider' }];
}

function readerOf(kind: string, field: string | undefined): Input['read'] {
  if (kind === 'QUERY') return ({ query }) => (field ? query?.[field] : { ...query });
  if (kind === 'HEADERS' && field) return ({ headers }) => headers[field.toLowerCase()];
  if (kind === 'HOST') return ({ hosts }) => ({ ...hosts });
  return kind === 'IP' ? ({ ip }) => ip : undefined;
}

function customInput(route: MarkedRoute<unknown>, { factory, data }: Parameter): Input {
  const name = 'a custom parameter';
  // A hit cannot wait for it, and it may run a query.
  if (types.isAsyncFunction(factory)) return { name };
  const read: Input['read'] = (request, response) => {
    const { controller, handler } = route;
    const context = new ExecutionContextHost([request, response], controller, handler as never);
    const value = factory!(data, context);
    // No key can hold a promise, so the handler runs uncached, and Nest reports any error then.
    if (value instanceof Promise) value.catch(() => undefined);
    return value;
  };
  return { name, read };
}
