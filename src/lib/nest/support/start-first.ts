import type { Type } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';

/**
 * Runs a module's `onModuleInit` before those of the host, which may already use a cache. Nest
 * starts with the most distant module. Since version 11 it gives this distance to every global
 * module, so only Nest 10 needs the call. Make it in the module's constructor.
 */
export function startFirst(type: Type, modules: ModulesContainer): void {
  for (const module of modules.values()) {
    if (module.metatype === type) module.distance = Number.MAX_VALUE;
  }
}
