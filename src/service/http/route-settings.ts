import { FASTIFY_ROUTE_CONFIG_METADATA } from '@nestjs/platform-fastify/constants.js';

/**
 * Adds to the `config` that Fastify's hooks see on a route, or on every route of a controller. Nest's
 * `@RouteConfig` would replace what another decorator has set, and does nothing on a class.
 */
export function RouteSettings(settings: object): MethodDecorator & ClassDecorator {
  return (target: object, _name?: string | symbol, method?: PropertyDescriptor) => {
    for (const handler of method ? [method.value] : methodsOf(target as { prototype: object })) {
      // A method's decorators run before its class's, and so the method's own settings win.
      const earlier: object = Reflect.getMetadata(FASTIFY_ROUTE_CONFIG_METADATA, handler);
      Reflect.defineMetadata(FASTIFY_ROUTE_CONFIG_METADATA, { ...settings, ...earlier }, handler);
    }
  };
}

function methodsOf({ prototype }: { prototype: object }): object[] {
  return Object.values(Object.getOwnPropertyDescriptors(prototype))
    .map(({ value }) => value)
    .filter((value) => typeof value === 'function');
}
