import { createParamDecorator, Injectable } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyAdapter } from '@nestjs/platform-fastify';
import type { FastifyRequest, onRequestHookHandler } from 'fastify';
import { Refusals } from '../http/limits/refusals.js';
import { sendProblem } from '../http/problem.filter.js';
import { RouteSettings } from '../http/route-settings.js';
import { ApiKeys, type Role } from './api-keys.js';

type KeyedRequest = FastifyRequest & { apiClient?: string };

/** The route, or every route of the controller, needs one of the role's keys. */
export function RequiresKey(role: Role = 'writer'): MethodDecorator & ClassDecorator {
  return RouteSettings({ role });
}

/** The name of the key that `@RequiresKey` admitted. */
export const ApiClient = createParamDecorator(
  (_: unknown, context) => context.switchToHttp().getRequest<KeyedRequest>().apiClient,
);

/**
 * Enforces `@RequiresKey` as soon as the headers have arrived. A Nest guard would be too late: it
 * runs after the body has been read and parsed, so anyone could make the process do that work.
 */
@Injectable()
export class KeyCheck {
  constructor(
    { httpAdapter }: HttpAdapterHost<FastifyAdapter>,
    private readonly keys: ApiKeys,
    private readonly refusals: Refusals,
  ) {
    httpAdapter.getInstance().addHook('onRoute', (route) => {
      const { role } = (route.config ?? {}) as { role?: Role };
      if (role) route.onRequest = [route.onRequest ?? [], this.hookFor(role)].flat();
    });
  }

  private hookFor(role: Role): onRequestHookHandler {
    return (request: KeyedRequest, reply, done) => {
      try {
        request.apiClient = this.keys.require(request, role);
      } catch (error) {
        this.refusals.count('unauthorized');
        return sendProblem(reply, error);
      }
      done();
    };
  }
}
