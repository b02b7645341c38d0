import type { Type } from '@nestjs/common';
import { type DiscoveryService, MetadataScanner } from '@nestjs/core';

export interface MarkedRoute<Mark> {
  /** `ProductsController.replace`, for messages. */
  name: string;
  mark: Mark;
  module: Type;
  controller: Type;
  method: string;
  handler: object;
}

/** Every controller method that carries metadata under `key`. */
export function markedRoutes<Mark>(discovery: DiscoveryService, key: symbol): MarkedRoute<Mark>[] {
  const scanner = new MetadataScanner();
  return discovery.getControllers().flatMap(({ metatype, host }) => {
    const [controller, module] = [metatype as Type, host!.metatype];
    return scanner.getAllMethodNames(controller.prototype).flatMap((method) => {
      const handler: object = controller.prototype[method];
      const mark: Mark | undefined = Reflect.getMetadata(key, handler);
      if (mark === undefined) return [];
      return [{ name: `${controller.name}.${method}`, mark, module, controller, method, handler }];
    });
  });
}

/** Like `SetMetadata`, but a second mark is an error instead of silently replacing the first. */
export function markOnce(key: symbol, mark: unknown, decorator: string): MethodDecorator {
  return (controller, method, { value: handler }: PropertyDescriptor) => {
    if (Reflect.hasMetadata(key, handler)) {
      const route = `${controller.constructor.name}.${String(method)}`;
      throw new Error(`${route} has ${decorator} twice. Keep one.`);
    }
    Reflect.defineMetadata(key, mark, handler);
  };
}

/** For a provider injected as optional, so that its absence is reported with the fix. */
export function imported<T>(provider: T | undefined, user: string, module: string): T {
  if (provider !== undefined) return provider;
  throw new Error(
    `${user} needs ${module}. Add ${module}.forRoot(…) to your root module's imports.`,
  );
}
