import { ROUTE_ARGS_METADATA } from '@nestjs/common/constants.js';
import { RouteParamtypes } from '@nestjs/common/enums/route-paramtypes.enum.js';
import type { KeySource } from '../../support/http.js';
import type { MarkedRoute } from '../support/wiring.js';

/** `:name`, `*name` or `*`, but neither an escaped colon nor the `(?:` of a pattern. */
const VARIABLE_PART = /(?<![\\:?]):\w+|\*\w*/g;

/** What a handler can see of its request besides its path, as a message would name it. */
function inputsOf({ controller, method, isSingleton }: MarkedRoute<unknown>): string[] {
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

/** Why one stored answer may be wrong for some callers of a route. */
export interface Doubt {
  cause: string;
  /** False if the key may already include the input that `cause` names. */
  isCertain: boolean;
}

export interface Surroundings {
  /** Every pattern that leads to the route. */
  paths: string[];
  /** The routes that name the same cache, this one included. */
  sameCache: MarkedRoute<unknown>[];
  /**
   * The provider, if any, that suggests that the app keeps data about its caller in async context.
   */
  asyncContext: string | undefined;
}

/**
 * Every caller of every route of a cache gets the same stored answer. Returns the most serious
 * reason why that could be wrong for this route.
 */
export function doubtAbout(
  route: MarkedRoute<unknown>,
  key: KeySource,
  { paths, sameCache, asyncContext }: Surroundings,
): Doubt | undefined {
  const others = sameCache.filter((other) => other !== route).map(({ name }) => name);
  if (others.length > 0) {
    const cause = `it shares it with ${others.join(', ')}, which may answer in another shape`;
    return { cause, isCertain: true };
  }
  const isOneParameter = typeof key === 'string';
  const inputs = inputsOf(route);
  if (inputs.length > 0) {
    // A hit cannot repeat the status or headers that a handler set, whatever the key is.
    const isCertain = isOneParameter || inputs.includes('the response');
    return { cause: `its handler also uses ${inputs.join(' and ')}`, isCertain };
  }
  const part = partOutside(key, paths);
  if (part) return { cause: `its path also has ${part}`, isCertain: isOneParameter };
  if (asyncContext && isOneParameter) {
    const cause = `the app has ${asyncContext}, so the answer may depend on who asks`;
    return { cause, isCertain: false };
  }
  return undefined;
}

/**
 * Finds a path parameter or wildcard that the key does not name. If the key is a function, we can
 * only search its source text for the name.
 */
function partOutside(key: KeySource, paths: string[]): string | undefined {
  const named = new Set(String(key).match(/\w+/g));
  return paths
    .flatMap((path) => path.match(VARIABLE_PART) ?? [])
    .find((part) => !named.has(part.slice(1)));
}
