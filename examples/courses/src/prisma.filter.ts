import {
  type ArgumentsHost,
  BadRequestException,
  Catch,
  ConflictException,
  NotFoundException,
  ServiceUnavailableException,
} from '@nestjs/common';
import { BaseExceptionFilter } from '@nestjs/core';
import { isUnavailable } from 'nestjs-breakwater-core';

const CLIENT_ERRORS: Record<string, Error> = {
  P2002: new ConflictException('That exists already.'),
  P2020: new BadRequestException('A number is too large.'),
  P2025: new NotFoundException(),
};

/** Turns Prisma's error into a 4xx if the request is its cause, and into a 503 if an outage is. */
@Catch()
export class PrismaFilter extends BaseExceptionFilter {
  catch(error: Error & { code?: string }, host: ArgumentsHost): void {
    if (isUnavailable(error)) super.catch(new ServiceUnavailableException(), host);
    else super.catch(CLIENT_ERRORS[error.code ?? ''] ?? error, host);
  }
}
