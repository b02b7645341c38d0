import {
  type ArgumentsHost,
  BadRequestException,
  Catch,
  ConflictException,
  NotFoundException,
  ServiceUnavailableException,
} from '@nestjs/common';
import { BaseExceptionFilter } from '@nestjs/core';

const ANSWERS: Record<string, Error> = {
  P1001: new ServiceUnavailableException('The database is out of reach.'),
  P1017: new ServiceUnavailableException('The database has closed the connection.'),
  P2002: new ConflictException('That exists already.'),
  P2020: new BadRequestException('A number is too large.'),
  P2025: new NotFoundException(),
};

/**
 * Turns Prisma's error into a 4xx if the request is its cause, and into a 503 if an outage is. A
 * cached read needs no help here: Breakwater gives it the 503.
 */
@Catch()
export class PrismaFilter extends BaseExceptionFilter {
  catch(error: Error & { code?: string }, host: ArgumentsHost): void {
    super.catch(ANSWERS[error.code ?? ''] ?? error, host);
  }
}
