import { ROUTE_ARGS_METADATA } from '@nestjs/common/constants.js';
import { RouteParamtypes } from '@nestjs/common/enums/route-paramtypes.enum.js';
import type { KeySource } from '../../support/http.js';
import type { MarkedRoute } from '../support/wiring.js';

/** What a handler can see of its request besides its path, as a message would name it. */
export function inputsOf({ controller, method, isSingleton }: MarkedRoute<unknown>): string[] {
  const parameters = Object.keys(
    Reflect.getMetadata(ROUTE_ARGS_METADATA, controller, method) ?? {},
  );
  const kinds = parameters.map((parameter) => RouteParamtypes[Number(parameter.split(':')[0])]);
  return [
    ...new Set(
      kinds
        .filter((kind) => kind !== 'PARAM')
        .map((kind) => (kind ? `the ${kind.toLowerCase()}` : 'a custom parameter')),
    ),
    ...(isSingleton ? [] : ['a request-scoped provider']),
  ];
}

/**
 * One stored answer goes to every caller of every route of a cache. This says why that may be wrong
 * for a route. `isCertain` is false where a key function may well cover the cause.
 */
export function doubtAbout(
  route: MarkedRoute<unknown>,
  key: KeySource,
  sameCache: MarkedRoute<unknown>[],
): { cause: string; isCertain: boolean } | undefined {
  const others = sameCache.filter((other) => other !== route).map(({ name }) => name);
  if (others.length > 0) {
    return {
      cause: `it shares it with ${others.join(', ')}, which may answer in another shape`,
      isCertain: true,
    };
  }
  const inputs = inputsOf(route);
  if (inputs.length === 0) return undefined;
  // No key can bring back the status or the headers that a handler set on the response.
  const isCertain = typeof key === 'string' || inputs.includes('the response');
  return { cause: `its handler also uses ${inputs.join(' and ')}`, isCertain };
}
