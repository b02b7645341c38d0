import { hash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { type CanActivate, type ExecutionContext, UnauthorizedException } from '@nestjs/common';
import { env } from './env';

export class TokenGuard implements CanActivate {
  private readonly expected = hash('sha256', `Bearer ${env('API_TOKEN')}`, 'buffer');

  canActivate(context: ExecutionContext): boolean {
    const { authorization = '' } = context.switchToHttp().getRequest<IncomingMessage>().headers;
    if (timingSafeEqual(hash('sha256', authorization, 'buffer'), this.expected)) return true;
    throw new UnauthorizedException();
  }
}
