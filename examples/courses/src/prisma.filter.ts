import {
  type ArgumentsHost,
  BadRequestException,
  Catch,
  ConflictException,
  NotFoundException,
} from '@nestjs/common';
import { BaseExceptionFilter } from '@nestjs/core';
import { Prisma } from './generated/client';

const CLIENT_ERRORS: Record<string, Error> = {
  P2002: new ConflictException('That exists already.'),
  P2020: new BadRequestException('A number is too large.'),
  P2025: new NotFoundException(),
};

/** Answers with a 4xx when the request is the cause of Prisma's error. */
@Catch(Prisma.PrismaClientKnownRequestError)
export class PrismaFilter extends BaseExceptionFilter {
  catch(error: Prisma.PrismaClientKnownRequestError, host: ArgumentsHost): void {
    super.catch(CLIENT_ERRORS[error.code] ?? error, host);
  }
}
