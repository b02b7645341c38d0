import {
  createParamDecorator,
  Injectable,
  type CanActivate,
  type ExecutionContext,
} from '@nestjs/common';
import { GUARDS_METADATA } from '@nestjs/common/constants.js';
import type { FastifyRequest } from 'fastify';
import { ApiKeys, type Role } from './api-keys.js';

type KeyedRequest = FastifyRequest & { apiClient?: string };

/** Admits a request that carries one of `API_KEYS`. */
@Injectable()
export class ApiKeyGuard implements CanActivate {
  protected readonly role: Role = 'writer';

  constructor(private readonly keys: ApiKeys) {}

  canActivate(context: ExecutionContext): boolean {
    const request = context.switchToHttp().getRequest<KeyedRequest>();
    request.apiClient = this.keys.require(request, this.role);
    return true;
  }
}

/** Admits a request that carries one of `ADMIN_KEYS`. */
@Injectable()
export class AdminKeyGuard extends ApiKeyGuard {
  protected override readonly role: Role = 'admin';
}

/** Checks the key before the guards written below it. `@UseGuards` would run after them. */
export function RequiresKey(): MethodDecorator {
  return (_controller, _method, { value }: PropertyDescriptor) => {
    const guards: unknown[] = Reflect.getMetadata(GUARDS_METADATA, value) ?? [];
    Reflect.defineMetadata(GUARDS_METADATA, [ApiKeyGuard, ...guards], value);
  };
}

/** The name of the key that the route's guard admitted. */
export const ApiClient = createParamDecorator(
  (_: unknown, context) => context.switchToHttp().getRequest<KeyedRequest>().apiClient,
);
