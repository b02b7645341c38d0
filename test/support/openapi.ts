import type { OpenAPIObject } from '@nestjs/swagger';

/** Every operation of an OpenAPI document, with its method and path. */
export function operationsOf(document: OpenAPIObject) {
  return Object.entries(document.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ ...operation, method, path })),
  );
}
