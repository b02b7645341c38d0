import { types } from 'node:util';
import { type FactoryProvider, type InjectionToken, Scope, type Type } from '@nestjs/common';
import {
  OPTIONAL_DEPS_METADATA,
  PARAMTYPES_METADATA,
  SELF_DECLARED_DEPS_METADATA,
} from '@nestjs/common/constants.js';
import {
  type DiscoveryService,
  MetadataScanner,
  type ModuleRef,
  type ModulesContainer,
} from '@nestjs/core';

export interface MarkedRoute<Mark> {
  /** `ProductsController.replace`, for messages. */
  name: string;
  mark: Mark;
  module: Type;
  controller: Type;
  method: string;
  handler: object;
  /** False if the controller is made anew for each request. */
  isSingleton: boolean;
}

/**
 * A provider or a controller. If it is not a singleton, only the prototype of `object` is useful.
 */
export interface AppObject {
  object: object;
  name: string;
  module: Type;
  isController: boolean;
  isSingleton: boolean;
}

/** Each object once, however many tokens lead to it. */
export function instancesOf(discovery: DiscoveryService): AppObject[] {
  const controllers = new Set(discovery.getControllers());
  const instances = new Map<object, AppObject>();
  for (const wrapper of [...controllers, ...discovery.getProviders()]) {
    const { instance: object, name, host, isAlias, isTransient } = wrapper;
    if (typeof object !== 'object' || !object || isAlias || instances.has(object)) continue;
    // Skip proxies, such as the clients of some ORMs. They may return a value for any property.
    if (types.isProxy(object)) continue;
    const isSingleton = wrapper.isDependencyTreeStatic() && !isTransient;
    const isController = controllers.has(wrapper);
    instances.set(object, {
      object,
      name: String(name),
      module: host!.metatype,
      isController,
      isSingleton,
    });
  }
  return [...instances.values()];
}

/** Every method of a provider, as opposed to a controller, that carries metadata under `key`. */
export function markedProviderMethods(
  discovery: DiscoveryService,
  key: symbol,
): { name: string; handler: object; provider: object }[] {
  const scanner = new MetadataScanner();
  return instancesOf(discovery).flatMap(({ object, name, isController }) => {
    const prototype = Object.getPrototypeOf(object);
    return (isController ? [] : scanner.getAllMethodNames(prototype))
      .map((method) => ({
        name: `${name}.${method}`,
        handler: prototype[method] as object,
        provider: prototype.constructor as object,
      }))
      .filter(({ handler }) => Reflect.hasMetadata(key, handler));
  });
}

/** A provider from any module. Throws, with the fix, if there is none or it is made per request. */
export function singleton(moduleRef: ModuleRef, token: InjectionToken, user: string): unknown {
  const injects = `${user} injects ${typeof token === 'function' ? token.name : String(token)}`;
  let scope: Scope;
  try {
    ({ scope } = moduleRef.introspect(token as Type));
  } catch (cause) {
    throw new Error(`${injects}, which no module provides.`, { cause });
  }
  if (scope === Scope.DEFAULT) return moduleRef.get(token, { strict: false });
  throw new Error(
    `${injects}, which is request-scoped or transient. A load belongs to no request: ` +
      'inject a singleton, and put what the request adds into the key.',
  );
}

/** Every controller method that carries metadata under `key`. */
export function markedRoutes<Mark>(discovery: DiscoveryService, key: symbol): MarkedRoute<Mark>[] {
  const scanner = new MetadataScanner();
  return discovery.getControllers().flatMap((wrapper) => {
    const [controller, module] = [wrapper.metatype as Type, wrapper.host!.metatype];
    const isSingleton = wrapper.isDependencyTreeStatic();
    return scanner.getAllMethodNames(controller.prototype).flatMap((method) => {
      const handler: object = controller.prototype[method];
      const mark: Mark | undefined = Reflect.getMetadata(key, handler);
      if (mark === undefined) return [];
      const name = `${controller.name}.${method}`;
      return [{ name, mark, module, controller, method, handler, isSingleton }];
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

/** What Nest gives to the constructor of this class, in the form that a factory's `inject` takes. */
export function dependenciesOf(type: object): NonNullable<FactoryProvider['inject']> {
  const read = <T>(key: string): T[] => Reflect.getMetadata(key, type) ?? [];
  const tokens = [...read<InjectionToken>(PARAMTYPES_METADATA)];
  for (const { index, param } of read<{ index: number; param: InjectionToken }>(
    SELF_DECLARED_DEPS_METADATA,
  ))
    tokens[index] = param;
  const optional = read<number>(OPTIONAL_DEPS_METADATA);
  return tokens.map((token, index) =>
    optional.includes(index) ? { token, optional: true } : token,
  );
}

/** For a provider injected as optional, so that its absence is reported with the fix. */
export function imported<T>(provider: T | undefined, user: string, module: string): T {
  if (provider !== undefined) return provider;
  throw new Error(
    `${user} needs ${module}. Add ${module}.forRoot(…) to your root module's imports.`,
  );
}

/**
 * Runs a module's `onModuleInit` before the host's hooks, which may already use a cache. Nest
 * initialises first the module with the greatest `distance` from the root. Since version 11 it
 * gives every global module this distance, so only Nest 10 needs the call. Call it in the module's
 * constructor.
 */
export function startFirst(type: Type, modules: ModulesContainer): void {
  for (const module of modules.values()) {
    if (module.metatype === type) module.distance = Number.MAX_VALUE;
  }
}
