import type { Type } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';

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
